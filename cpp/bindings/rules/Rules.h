#ifndef LATHE_BINDINGS_RULES_RULES_H
#define LATHE_BINDINGS_RULES_RULES_H

#include <nanobind/nanobind.h>

namespace lathe {

void bindRules(nanobind::module_ &m);

} // namespace lathe

#endif // LATHE_BINDINGS_RULES_RULES_H
