# PyTorch's GPU operators run as a worker, in the machine's own Python. The suite looks for this file here.
configure_file(lookups.py ${PROJECT_BINARY_DIR}/plugins/pytorch-lookups.py COPYONLY)
