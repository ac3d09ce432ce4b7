#include "report/help.h"

#include "report/query/field.h"
#include "report/view/view.h"

void help_print(FILE *out)
{
	fputs("Usage: memrep [VIEW] [OPTION]...\n"
	      "Show which level of the memory hierarchy served a program's accesses.\n\nViews:\n",
	      out);
	for (const struct view *view = views; view < views + view_count; view++)
		fprintf(out, "  %s %-*s%s\n", view->name, (int)(27 - strlen(view->name)),
			view->operands, view->help);
	options_print_help(&settings_table, out);
	fputs("\nKeys:\n", out);
	for (const struct key *key = keys; key < keys + key_count; key++)
		fprintf(out, "  %-28s%s\n", key->name, key->help);
	fputs("\nFields:\n", out);
	for (const struct field *field = fields; field < fields + field_count; field++)
		fprintf(out, "  %-28s%s\n", field->name, field->help);
}
