#pragma once

namespace bricks {

// The whole `bricks` command, on main()'s arguments: it prints results and errors, and gives the exit status. A program
// that first calls register_task() or register_agent() gets every command for its own tasks and agents.
int run_command(int count, char** words);

}  // namespace bricks
