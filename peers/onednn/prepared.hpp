/* A oneDNN matmul primitive with all its arguments, so that a call only points it at x and y. */
#pragma once

#include <dnnl.hpp>
#include <omp.h>
#include <string>
#include <vector>

class prepared_matmul {
  public:
    dnnl::engine engine{dnnl::engine::kind::cpu, 0};
    dnnl::stream stream{engine};

    dnnl::matmul::primitive_desc choose(const dnnl::memory::desc &a, const dnnl::memory::desc &b,
                                        const dnnl::memory::desc &c, dnnl::primitive_attr attributes) {
        attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
        dnnl::matmul::primitive_desc chosen(engine, a, b, c, attributes);
        primitive = dnnl::matmul(chosen);
        add(DNNL_ARG_SCRATCHPAD, dnnl::memory(chosen.scratchpad_desc(), engine));
        return chosen;
    }

    dnnl::memory add(int role, const dnnl::memory &memory) {
        arguments.push_back({role, memory.get()});
        return kept.emplace_back(memory);
    }

    /* The C++ interface would build a map of the arguments in every call. */
    const char *run() {
        const dnnl_status_t status = dnnl_primitive_execute(
            primitive.get(), stream.get(), static_cast<int>(arguments.size()), arguments.data());
        return status == dnnl_success ? nullptr : "its matmul failed";
    }

    static std::string version() {
        const dnnl_version_t *found = dnnl_version();
        return "oneDNN " + std::to_string(found->major) + "." + std::to_string(found->minor) + "." +
               std::to_string(found->patch);
    }

  private:
    dnnl::matmul primitive;
    std::vector<dnnl::memory> kept;
    std::vector<dnnl_exec_arg_t> arguments;
};
