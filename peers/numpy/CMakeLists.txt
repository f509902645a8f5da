# numpy and PyTorch run as workers, in the Python of the peers' prefix. The suite looks for both files here.
set(folder ${PROJECT_BINARY_DIR}/plugins)
configure_file(repeat.py ${folder}/numpy-repeat.py COPYONLY)
file(REMOVE ${folder}/numpy-python)
if(RIDGE_PEERS AND EXISTS ${RIDGE_PEERS}/bin/python)
    file(CREATE_LINK ${RIDGE_PEERS}/bin/python ${folder}/numpy-python SYMBOLIC)
endif()
