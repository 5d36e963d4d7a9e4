#ifndef LATHE_BINDINGS_ACTIONS_ACTIONS_H
#define LATHE_BINDINGS_ACTIONS_ACTIONS_H

#include <nanobind/nanobind.h>

namespace lathe {

void bindActions(nanobind::module_ &m);

} // namespace lathe

#endif // LATHE_BINDINGS_ACTIONS_ACTIONS_H
