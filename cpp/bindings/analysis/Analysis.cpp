#include "bindings/analysis/Analysis.h"

void lathe::bindAnalysis(nanobind::module_ &m) {}
