# Lets a plain `ctest` in this folder run the tests in build/.
subdirs(build)
