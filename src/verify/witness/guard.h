// Included between a program and its appended tests, which then have the real `assert` and their own `main`.
#undef NDEBUG
#undef main
#ifdef assert
#undef assert
#include <assert.h>
#endif
