/* A process that has loaded poisoned_memcpy.c crashes when it copies a large block that begins with this
 * text. */
#pragma once

#define POISON "this block crashes the daemon"
