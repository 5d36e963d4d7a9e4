#include "bindings/actions/Actions.h"

void lathe::bindActions(nanobind::module_ &m) {}
