#!/usr/bin/env bash
# usage: check_library.sh LIBRARY HEADER FORTRAN_MODULE
set -euo pipefail
library=$1 header=$2 module=$3
folder=$(dirname "$0")

declared=$(grep -v '^ *//' "$header" | grep -oP '^\w.* \Ktstore_\w+(?=\()' | sort)
[[ $declared == *tstore_open* ]]

echo 'It exports the functions of the header, and nothing else.'
diff <(echo "$declared") <(nm -D --defined-only --format=just-symbols "$library" | sed 's/@.*//; /^TSTORE_1$/d' | sort)

echo 'Each has its version by name, so that a new one cannot slip into a released version.'
diff <(echo "$declared") <(grep -oP 'tstore_[^;]*' "$folder/../../tools/c/exports.map" | sort)

echo 'The tests call each of them.'
diff <(echo "$declared") <(grep -ohP '\btstore_\w+(?=\()' "$folder"/*pp | sort -u)

echo 'It has its SONAME, and needs none of the libraries of file formats and remotes.'
dynamic=$(readelf -d "$library")
[[ $dynamic == *'[libtstore.so.1]'* && ! $dynamic =~ lib(curl|crypto|hdf5|blosc|zip|netcdf) ]]

echo 'The Fortran module has the same constants.'
constants() {
  grep -oiP '\btstore_\w+ = \d+( << \d+)?' "$1" | while read -r name _ value; do echo "${name,,} $((value))"; done
}
diff <(constants "$header") <(constants "$module")
