// Heat spreads over a plate, and each step is appended for follow_simulation.py. Usage: simulate STORE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tstore/tstore.h>

enum { NY = 32, NX = 48, STEPS = 50 };

// The plate has a cold rim, which is not stored.
static double plate[NY + 2][NX + 2];

static void check(int status) {
  if (status == TSTORE_OK) return;
  fprintf(stderr, "simulate: %s\n", tstore_last_error());
  exit(1);
}

static void advance(void) {
  static double next[NY + 2][NX + 2];
  for (int y = 1; y <= NY; ++y) {
    for (int x = 1; x <= NX; ++x)
      next[y][x] = (4 * plate[y][x] + plate[y - 1][x] + plate[y + 1][x] + plate[y][x - 1] + plate[y][x + 1]) / 8;
  }
  memcpy(plate, next, sizeof plate);
}

// In one transaction, so that no reader sees the tensor without its attribute.
static void create_output(tstore_store* store) {
  const int64_t shape[] = {0, NY, NX};
  const char* const dims[] = {"time", "y", "x"};
  const tstore_create_options options = {.size = sizeof options, .dims = dims};
  const int64_t steps = STEPS;
  tstore_store* transaction;
  check(tstore_transaction(store, "start the run", &transaction));
  check(tstore_create(transaction, "heat", TSTORE_FLOAT32, 3, shape, 0, &options, NULL));
  check(tstore_set_attr_numbers(transaction, "heat", "steps", 0, NULL, TSTORE_INT64, NULL, &steps));
  check(tstore_commit(transaction, NULL));
  check(tstore_close(transaction));
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: simulate STORE\n", stderr);
    return 2;
  }
  tstore_store* store;
  tstore_tensor* heat;
  check(tstore_open(argv[1], TSTORE_CREATE, NULL, &store));
  create_output(store);
  check(tstore_tensor_open(store, "heat", 0, &heat));

  const int64_t inside[] = {NY, NX};
  const int64_t strides[] = {sizeof plate[0], sizeof plate[0][0]};
  plate[10][30] = 1000;
  for (int step = 0; step < STEPS; ++step) {
    advance();
    check(tstore_append(heat, 2, inside, TSTORE_FLOAT64, strides, &plate[1][1], NULL));
  }

  check(tstore_tensor_close(heat));
  check(tstore_close(store));
  printf("stored %d steps\n", STEPS);
  return 0;
}
