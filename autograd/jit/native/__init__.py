"""Machine code through LLVM, and the threads that run it."""
