/* Defines what the linker puts in a function's place, if meson.build lists that as wrapped. */
#pragma once

#define WRAP(result, name, ...) \
    __typeof__(name) __real_##name, __wrap_##name; \
    result __wrap_##name(__VA_ARGS__)
