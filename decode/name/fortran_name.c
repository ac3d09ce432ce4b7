#include "decode/name/fortran_name.h"

#include <ctype.h>

/* Compilers put the programmer's names in lower case. */
#define LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_$"

/* "__module_MOD_name", or "__module.submodule_MOD_name". */
static bool put_gnu(const char *name, struct buffer *out)
{
	const char *mark = strstr(name, "_MOD_");
	if (!str_starts(name, "__") || !islower((unsigned char)name[2]) || !mark ||
	    name + strspn(name, LETTERS ".") != mark + 1 || !mark[strlen("_MOD_")])
		return false;
	int module = (int)MIN((size_t)(mark - name), strcspn(name, ".")) - 2;
	buffer_printf(out, "%.*s::%s", module, name + 2, mark + strlen("_MOD_"));
	return true;
}

/* "_Q", then names behind capitals: Module, Submodule, the host's F, and a Procedure or an Entity.
 * The main program, as a host, has no name. */
static bool put_flang(const char *name, struct buffer *out)
{
	size_t start = out->len;
	if (!str_starts(name, "_Q"))
		return false;
	for (const char *at = name + 2; *at && strchr("MSFPE", *at);) {
		char kind = *at++;
		size_t len = strspn(at, LETTERS);
		if (len && kind != 'S')
			buffer_printf(out, "%s%.*s", out->len > start ? "::" : "", (int)len, at);
		at += len;
		if (len && (kind == 'P' || kind == 'E') && (!*at || *at == '.')) {
			buffer_puts(out, at);
			return true;
		}
	}
	out->len = start;
	return false;
}

/* "module_mp_name_", and "host_IP_name_" for a contained procedure. */
static bool put_intel(const char *name, struct buffer *out)
{
	const char *mark = strstr(name, "_mp_") ?: strstr(name, "_IP_");
	if (!mark || !islower((unsigned char)*name) || name + strspn(name, LETTERS) <= mark)
		return false;
	const char *own = mark + strlen("_mp_");
	size_t len = strspn(own, LETTERS);
	if (!islower((unsigned char)*own) || own[len - 1] != '_' || (own[len] && own[len] != '.'))
		return false;
	buffer_printf(out, "%.*s::%.*s%s", (int)(mark - name), name, (int)len - 1, own, own + len);
	return true;
}

bool fortran_demangle(const char *name, struct buffer *out)
{
	return put_gnu(name, out) || put_flang(name, out) || put_intel(name, out);
}
