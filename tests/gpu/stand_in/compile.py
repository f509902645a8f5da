"""Builds a CUDA or HIP program for the CPU: compile.py CACHE SOURCE OPTION...

The options are NVRTC's or hipRTC's. Prints the path of a shared library in CACHE, or else the errors.
"""

import hashlib
import os
import re
import subprocess
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
KERNEL = re.compile(r"__launch_bounds__\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)\s*(?:#.*\s*)*(\w+)\s*\(")
ASM = re.compile(r'\basm\s*(?:volatile\s*)?\(\s*"([\w.]+)([^"]*);"([^;]*)\);')
OPERAND = re.compile(r'"=?\w"\s*\(([^()]*)\)')
# A misaligned access is a fault, and signed arithmetic wraps, as on a GPU.
FLAGS = "-std=c++17 -O1 -mfma -mf16c -ffp-contract=off -fwrapv -fno-strict-aliasing -fno-math-errno -w -pipe"
FLAGS += " -fsanitize=alignment -fsanitize-undefined-trap-on-error -fno-threadsafe-statics -fno-exceptions"
FLAGS += " -shared -fPIC -fvisibility=hidden"


def dialect(options):
    """The macros that the real compiler would define."""
    text = " ".join(options)
    if not re.search(r"--fmad=false|-ffp-contract=off", text):
        sys.exit("the options let the compiler fuse arithmetic")
    if number := re.search(r"--gpu-architecture=\w+_(\d+)", text):
        return ["-D__CUDACC__", f"-D__CUDA_ARCH__={number[1]}0"]
    return ["-D__HIP__", "-D__HIPCC_RTC__"]


def as_call(statement):
    instruction, template, rest = statement.groups()
    operands = OPERAND.findall(rest)
    arguments = re.sub(
        r"%(\d+)", lambda number: f"({operands[int(number[1])]})", re.sub(r"[][]", "", template)
    )
    return f"ptx_{instruction.replace('.', '_')}({arguments});"


def run(arguments, source):
    done = subprocess.run(
        ["gcc", "-xc++", "-", *arguments], input=source, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def read(path):
    with open(path) as file:
        return file.read()


def main(cache, path, *options):
    macros = dialect(options)
    text = ASM.sub(as_call, run(["-E", *macros, *(word for word in options if word[:2] == "-D")], read(path)))
    for bounds, name in KERNEL.findall(text):
        text += f"EXPORTED const kernel_facts about_{name} = facts_of<{name}>({name}, {bounds});\n"
    text = '#include "device.hpp"\n' + text
    own = [FLAGS, macros[0], read(f"{HERE}/device.hpp"), read(f"{HERE}/kernel.h")]
    library = f"{cache}/{hashlib.sha256(''.join([text, *own]).encode()).hexdigest()[:32]}.so"
    if not os.path.exists(library):
        os.makedirs(cache, exist_ok=True)
        unfinished = f"{library}.{os.getpid()}"
        run([*FLAGS.split(), *macros, f"-I{HERE}", "-o", unfinished, "-lm"], text)
        os.rename(unfinished, library)
    print(library, end="")


main(*sys.argv[1:])
