#include "common/symbols/probe_sites.h"

#include <dwarf.h>

#include "common/base/containers.h"
#include "common/base/text.h"
#include "common/symbols/demangle.h"
#include "common/symbols/dwarf_scopes.h"

static const char DISCARDED[] = "was discarded by the linker";

struct search {
    const char *name;
    struct ht_dwarf *dwarf;        /* or NULL */
    struct ht_raw_symbol *symbols; /* settled */
    const char **aliases;          /* the names that DWARF has for what the symbols name */
    struct ht_site *sites;
};

void ht_sites_free(struct ht_site *sites)
{
    for (size_t i = 0; i < arrlenu(sites); i++)
        free(sites[i].description);
    arrfree(sites);
}

/* Takes over the description. */
static void add_site(struct ht_site **sites, struct ht_site site)
{
    HT_AUTO_FREE char *description = site.description;

    for (size_t i = 0; i < arrlenu(*sites) && site.refusal != DISCARDED; i++)
        if ((*sites)[i].address == site.address && (*sites)[i].refusal != DISCARDED)
            return;
    site.description = ht_printable(description);
    arrput(*sites, site);
}

static bool is_called(const char *linkage_name, const char *name)
{
    if (!linkage_name)
        return false;
    if (!strcmp(linkage_name, name))
        return true;
    /* Demangling is slow, and the last part of a name appears in the mangled one as it is. */
    const char *last = strrchr(name, ':');
    if (*linkage_name != '_' || (!strpbrk(name, "< ~") && !strstr(name, "operator") &&
                                 !strstr(linkage_name, last ? last + 1 : name)))
        return false;
    HT_AUTO_FREE char *plain = ht_demangle(linkage_name);
    return !strcmp(plain, name);
}

/* gcc moves the rare paths of a function to NAME.cold, and what it did not inline to NAME.part.N.
 * Both are reached only through an entry, so probing them would count a call twice. */
static bool is_piece(const struct ht_raw_symbol *symbol)
{
    return symbol && (memmem(symbol->name, symbol->length, ".cold", 5) ||
                      memmem(symbol->name, symbol->length, ".part.", 6));
}

bool ht_symbol_enters(const struct ht_raw_symbol *symbol, const char *name)
{
    char text[HT_SYMBOL_NAME_MAX + 1];

    if (ht_raw_symbol_is(symbol, name))
        return true;
    if (is_piece(symbol))
        return false;
    *(char *)mempcpy(text, symbol->name, symbol->length) = '\0';
    if (is_called(text, name))
        return true;
    text[strcspn(text, ".")] = '\0';
    return is_called(text, name);
}

static const struct ht_dwarf_scope *outermost(const struct ht_dwarf_scopes *scopes, int32_t index)
{
    while (scopes->all[index].caller != HT_NO_SCOPE)
        index = scopes->all[index].caller;
    return &scopes->all[index];
}

static char *function_name(const struct ht_dwarf_scope *scope)
{
    Dwarf_Die die = scope->die;

    return ht_demangle(ht_dwarf_linkage_name(&die) ?: "an unnamed function");
}

/* A public name such as inet_pton is often an alias that DWARF does not know. */
static void learn_alias(struct search *search, uint64_t address)
{
    struct ht_dwarf_unit *unit = search->dwarf ? ht_dwarf_unit_at(search->dwarf, address) : NULL;
    const struct ht_dwarf_scopes *scopes = unit ? ht_dwarf_scopes(search->dwarf, unit) : NULL;
    const int32_t index = scopes ? ht_dwarf_scope_at(scopes, address) : HT_NO_SCOPE;
    uint64_t entry;

    if (index == HT_NO_SCOPE)
        return;
    Dwarf_Die die = outermost(scopes, index)->die;
    if (ht_dwarf_entry(&die, &entry) && entry == address && ht_dwarf_linkage_name(&die))
        arrput(search->aliases, ht_dwarf_linkage_name(&die));
}

static void add_symbol_sites(struct search *search)
{
    for (size_t i = 0; i < arrlenu(search->symbols); i++) {
        const struct ht_raw_symbol *symbol = &search->symbols[i];
        if (!ht_symbol_enters(symbol, search->name))
            continue;
        HT_AUTO_FREE char *mangled = ht_format("%.*s", symbol->length, symbol->name);
        struct ht_site site = {.address = symbol->address, .description = ht_demangle(mangled)};
        if (symbol->kind == HT_SYMBOL_RESOLVER)
            site.refusal = "only chooses an implementation at load time (IFUNC); probe that one";
        else
            learn_alias(search, symbol->address);
        add_site(&search->sites, site);
    }
}

static bool is_wanted(const struct search *search, Dwarf_Die *die)
{
    const char *name = ht_dwarf_linkage_name(die);

    for (size_t i = 0; name && i < arrlenu(search->aliases); i++)
        if (!strcmp(name, search->aliases[i]))
            return true;
    return is_called(name, search->name);
}

/* gcc describes NAME.part.N, where it inlines that again, as NAME called from its own first line.
 */
static bool is_rejoined_piece(const struct search *search, struct ht_dwarf_scope *scope,
                              struct ht_dwarf_scope *caller)
{
    return is_wanted(search, &caller->die) && ht_dwarf_number(&scope->die, DW_AT_call_line) ==
                                                  ht_dwarf_number(&scope->die, DW_AT_decl_line);
}

static char *describe_copy(const struct search *search, const struct ht_dwarf_scopes *scopes,
                           int32_t index)
{
    Dwarf_Die *die = &scopes->all[index].die;
    HT_AUTO_FREE char *caller = function_name(outermost(scopes, index));
    const char *file = ht_dwarf_file(die, DW_AT_call_file);

    if (!file)
        return ht_format("%s, inlined in %s", search->name, caller);
    return ht_format("%s, inlined in %s at %s:%u", search->name, caller, basename(file),
                     (unsigned)ht_dwarf_number(die, DW_AT_call_line));
}

static void add_unit_sites(struct search *search, const struct ht_dwarf_scopes *scopes)
{
    for (int32_t i = 0; i < arrlen(scopes->all); i++) {
        struct ht_dwarf_scope *scope = &scopes->all[i];
        struct ht_site site = {.inlined = scope->caller != HT_NO_SCOPE};

        if (!is_wanted(search, &scope->die) || !ht_dwarf_entry(&scope->die, &site.address))
            continue;
        if (scope->discarded || !ht_dwarf_is_live(search->dwarf, site.address))
            site.refusal = DISCARDED;
        if (site.inlined
                ? is_rejoined_piece(search, scope, &scopes->all[scope->caller])
                : !site.refusal && is_piece(ht_raw_symbol_at(search->symbols, site.address)))
            continue;
        site.description = site.inlined ? describe_copy(search, scopes, i) : function_name(scope);
        add_site(&search->sites, site);
    }
}

struct ht_site *ht_function_sites(struct ht_binary *binary, const char *name)
{
    struct search search = {name, ht_binary_dwarf(binary),
                            .symbols = ht_binary_symbols(binary, false)};

    add_symbol_sites(&search);
    ht_raw_symbols_settle(search.symbols);
    for (size_t i = 0; search.dwarf && i < arrlenu(search.dwarf->units); i++) {
        struct ht_dwarf_unit *unit = &search.dwarf->units[i];
        add_unit_sites(&search, ht_dwarf_scopes(search.dwarf, unit));
        ht_dwarf_scopes_free(HT_STEAL(unit->scopes));
    }
    arrfree(search.symbols);
    arrfree(search.aliases);
    return search.sites;
}

static bool ends_in(const char *path, const char *file)
{
    const size_t length = strlen(file);
    const size_t whole = path ? strlen(path) : 0;

    return path && whole >= length && !strcmp(path + whole - length, file) &&
           (whole == length || path[whole - length - 1] == '/');
}

/* A line's first instruction may lie in a function that it calls inline. Its own function is the
 * one declared nearest above it. */
static int32_t scope_of_line(const struct ht_dwarf_scopes *scopes, uint64_t address,
                             const char *file, uint32_t line)
{
    int32_t best = ht_dwarf_scope_at(scopes, address);
    uint64_t best_line = 0;

    for (int32_t at = best; at != HT_NO_SCOPE; at = scopes->all[at].caller) {
        Dwarf_Die *die = &scopes->all[at].die;
        const uint64_t declared = ht_dwarf_number(die, DW_AT_decl_line);
        if (declared <= line && declared > best_line &&
            ends_in(ht_dwarf_file(die, DW_AT_decl_file), file)) {
            best = at;
            best_line = declared;
        }
    }
    return best;
}

struct line_search {
    struct ht_dwarf *dwarf;
    const char *file;
    uint32_t line;
    uint32_t nearest;
    struct ht_site *sites;
};

/* Rows come by rising address, so the first in each copy of the function is kept. */
static void add_line_site(struct line_search *search, struct ht_dwarf_unit *unit, uint64_t address,
                          int32_t **covered)
{
    const struct ht_dwarf_scopes *scopes = ht_dwarf_scopes(search->dwarf, unit);
    const bool live = ht_dwarf_is_live(search->dwarf, address);
    const int32_t index = scope_of_line(scopes, address, search->file, search->line);

    for (size_t i = 0; i < arrlenu(*covered); i++)
        if ((*covered)[i] == index)
            return;
    arrput(*covered, index);
    HT_AUTO_FREE char *function =
        index == HT_NO_SCOPE ? NULL : function_name(outermost(scopes, index));
    add_site(&search->sites,
             (struct ht_site){address,
                              ht_format("%s%s:%u%s%s", live ? "" : "a copy of ", search->file,
                                        search->line, function ? " in " : "", function ?: ""),
                              live ? NULL : DISCARDED, .inlined = true});
}

static void add_unit_lines(struct line_search *search, struct ht_dwarf_unit *unit)
{
    HT_AUTO_ARRAY int32_t *covered = NULL;
    Dwarf_Lines *rows;
    size_t count;

    if (dwarf_getsrclines(&unit->die, &rows, &count))
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        Dwarf_Addr address;
        bool statement;
        bool ends;
        int line;

        if (dwarf_lineno(row, &line) || line < (int64_t)search->line ||
            dwarf_linebeginstatement(row, &statement) || !statement ||
            dwarf_lineendsequence(row, &ends) || ends || dwarf_lineaddr(row, &address) ||
            !ends_in(dwarf_linesrc(row, NULL, NULL), search->file))
            continue;
        if ((uint32_t)line == search->line)
            add_line_site(search, unit, address, &covered);
        else if (!search->nearest || (uint32_t)line < search->nearest)
            search->nearest = (uint32_t)line;
    }
}

struct ht_site *ht_line_sites(struct ht_binary *binary, const char *file, uint32_t line,
                              uint32_t *nearest)
{
    struct line_search search = {ht_binary_dwarf(binary),
                                 file + (ht_starts_with(file, "./") ? 2 : 0), .line = line};

    for (size_t i = 0; search.dwarf && i < arrlenu(search.dwarf->units); i++)
        add_unit_lines(&search, &search.dwarf->units[i]);
    *nearest = search.nearest;
    return search.sites;
}
