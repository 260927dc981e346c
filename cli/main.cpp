#include "cli/command_line.h"

int main(int count, char** words) { return bricks::run_command(count, words); }
