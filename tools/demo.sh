#!/usr/bin/env bash
# Shows tstore's main job on generated data, and checks each result. Needs about 1.2 GB in $TMPDIR.
set -euo pipefail

if [[ $# -ne 1 || ! -x $1/tstore || ! -x $1/make_field ]]; then
  echo "usage: $0 BIN_DIR   (the folder that holds the programs tstore and make_field)" >&2
  exit 2
fi
PATH=$(realpath "$1"):$PATH
work=$(mktemp -d -t tstore-demo-XXXXXX)
trap 'rm -rf "$work"' EXIT
cd "$work"

heading() { printf '\n== %s\n' "$1"; }

# Prints a command as one would type it, and runs it.
show() {
  local word line='$'
  for word in "$@"; do
    [[ $word =~ ^[-[:alnum:]_./]+$ ]] || word="'$word'"
    line+=" $word"
  done
  echo "$line"
  "$@"
}

timed() {
  local start=${EPOCHREALTIME//[^0-9]/}
  show "$@"
  echo "  took $(((${EPOCHREALTIME//[^0-9]/} - start) / 1000)) ms, with the start of the process"
}

check() {
  local claim=$1
  shift
  if ! "$@"; then
    echo "FAILED: $claim" >&2
    exit 1
  fi
  echo "  ok: $claim"
}

heading "Generate a 400 x 400 x 400 float32 field, and the same with the change that we will make"
make_field expected.npy 400 100 140 -1 &
make_field field.npy 400
wait $!

for storage in chunked mapped; do
  heading "Import it as $storage storage"
  show tstore import demo.tstore field.npy --name $storage --storage $storage

  heading "Slice it, and assign to a box in place"
  timed tstore get demo.tstore $storage --slice '100, 98:102, ::-100'
  timed tstore set demo.tstore $storage --slice '100:140, 100:140, 100:140' --value -1

  heading "Read the change from another process"
  show tstore get demo.tstore $storage --slice '100, 98:102, 98:102'
  check "the box holds the new value" \
    test "$(tstore get demo.tstore $storage --slice '139, 100, 138:140')" = '[-1.0, -1.0]'

  heading "Export it"
  show tstore export demo.tstore out.npy $storage
  check "every byte equals the generator's file with the same change" cmp out.npy expected.npy
  rm out.npy
done

heading "Sizes, and a check of all stored data"
show tstore ls demo.tstore
show tstore verify demo.tstore
printf '\nAll results were right. The demo took %d s.\n' $SECONDS
