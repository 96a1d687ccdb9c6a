// Included after the tests. The linker calls this in place of their `main`, and it logs their end.
// It includes no header, whose names could clash with the program's, and avoids `int`, which some programs redefine.
extern "C" {
signed __real_main(signed, char**, char**);
char* calibrev_getenv(const char*) __asm__("getenv");
void* calibrev_fopen(const char*, const char*) __asm__("fopen");
signed calibrev_fputs(const char*, void*) __asm__("fputs");
signed calibrev_fclose(void*) __asm__("fclose");

signed __wrap_main(signed calibrev_count, char** calibrev_arguments, char** calibrev_variables) {
    const char* calibrev_path = calibrev_getenv("CALIBREV_OUTCOMES");
    auto calibrev_status = __real_main(calibrev_count, calibrev_arguments, calibrev_variables);
    if (void* calibrev_log = calibrev_fopen(calibrev_path, "a")) {
        calibrev_fputs(calibrev_status ? "failed tests\nend\n" : "passed tests\nend\n", calibrev_log);
        calibrev_fclose(calibrev_log);
    }
    return calibrev_status;
}
}
