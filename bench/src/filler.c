#include "filler.h"

#include "base/buffer.h"
#include "base/json_span.h"

#include <stdlib.h>

static const char *const code_lines[] = {
    "import { readFile } from \"node:fs/promises\";\n",
    "\n",
    "}\n",
    "\t}\n",
    "\t\t}\n",
    "export async function loadSettings(path, { strict = false } = {}) {\n",
    "\tconst text = await readFile(path, \"utf8\");\n",
    "\tconst fields = line.split(/\\s*,\\s*/).map((field) => field.trim());\n",
    "\tif (typeof value !== \"string\" || value === \"\") {\n",
    "\t\tthrow new Error(`\"${name}\" must be a string`);\n",
    "\t\treturn text.replaceAll(\"\\\\\", \"/\").replace(/\\r\\n/g, \"\\n\");\n",
    "\t// Sizes are in µs → convert them before they are compared.\n",
    "\tfor (const [key, value] of Object.entries(settings)) {\n",
    "\t\t\tconsole.log(\"%s\\t%d\\n\", entry.name, entry.size);\n",
    "\t\tcase \"number\":\n",
    "\t\t\tbreak;\n",
    "\tconst headers = { \"Content-Type\": \"text/html\", \"Vary\": \"Accept\" };\n",
    "\t\thtml += '<a class=\"item\" href=\"' + escape(url) + '\">';\n",
    "\tconst VERSION = /^(\\d+)\\.(\\d+)\\.(\\d+)$/;\n",
    " * Returns the first entry that matches, or undefined if none does.\n",
    "\treturn result;\n",
    "\t\tcache.set(\"C:\\\\Users\\\\Public\\\\data.json\", []);\n",
};

struct str prose_filler(size_t bytes)
{
    static struct buffer lines;
    const struct str line =
        STR("The quick brown fox jumps over the lazy dog, and then it rests\\n");
    while (lines.len < bytes)
        buffer_add(&lines, line);
    return str_head(buffer_str(&lines), bytes - bytes % line.len);
}

struct str code_filler(size_t bytes)
{
    static struct buffer lines, quoted;
    static size_t made_for;
    if (bytes != made_for) {
        unsigned short seed[3] = {1, 2, 3};
        made_for = bytes;
        for (lines.len = 0; lines.len < bytes;) {
            quoted.len = 0;
            span_quote(&quoted,
                       str_from(code_lines[(size_t)nrand48(seed) % ARRAY_LEN(code_lines)]));
            buffer_add(&lines, (struct str){quoted.data + 1, quoted.len - 2});
        }
    }
    return buffer_str(&lines);
}
