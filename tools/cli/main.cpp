#include "tools/cli/cli.hpp"

int main(int argc, char** argv) { return tstore::run_cli(argc, argv); }
