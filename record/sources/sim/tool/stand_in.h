/* Declares `ours` as a stand-in for a function of Valgrind's core, or as the function that it
 * replaces. The linker puts stand-ins in: scripts/build-simulator finds them by these macros. It
 * redirects only the calls that one of the core's files makes to another. */
#pragma once

#define STAND_IN(name, ours) __typeof__(VG_(name))(ours) __asm__("__wrap_vgPlain_" #name)
#define ORIGINAL(name, ours) __typeof__(VG_(name))(ours) __asm__("__real_vgPlain_" #name)
/* For one that the core declares with ML_(). */
#define LOCAL_STAND_IN(name, ours) \
	__typeof__(ML_(name))(ours) __asm__("__wrap_vgModuleLocal_" #name)
#define LOCAL_ORIGINAL(name, ours) \
	__typeof__(ML_(name))(ours) __asm__("__real_vgModuleLocal_" #name)
/* For one of VEX, whose names have no prefix. */
#define VEX_STAND_IN(name, ours) __typeof__(name)(ours) __asm__("__wrap_" #name)
#define VEX_ORIGINAL(name, ours) __typeof__(name)(ours) __asm__("__real_" #name)
/* For one that only VEX for x86-64 has. */
#define AMD64_STAND_IN VEX_STAND_IN
