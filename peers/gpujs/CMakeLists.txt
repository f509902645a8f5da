# gpu.js runs as a worker in Node. The suite looks for this link, and Node follows it to node_modules.
set(link ${PROJECT_BINARY_DIR}/plugins/gpujs-worker.mjs)
file(REMOVE ${link})
file(GLOB installed CONFIGURE_DEPENDS node_modules/gpu.js/package.json)
if(installed)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/worker.mjs ${link} SYMBOLIC)
endif()
