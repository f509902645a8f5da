# Numba runs as a worker, in the Python of the compilers' prefix. The suite looks for these files here.
set(folder ${PROJECT_BINARY_DIR}/plugins)
configure_file(worker.py ${folder}/numba-worker.py COPYONLY)
configure_file(numba_kernels.py ${folder}/numba_kernels.py COPYONLY)
file(REMOVE ${folder}/numba-python)
if(EXISTS ${RIDGE_COMPILERS}/bin/python)
    file(CREATE_LINK ${RIDGE_COMPILERS}/bin/python ${folder}/numba-python SYMBOLIC)
endif()
