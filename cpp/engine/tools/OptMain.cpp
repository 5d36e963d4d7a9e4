//===- OptMain.cpp - MlirOptMain with hooks -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/tools/OptMain.h"

#include "interpose/Interpose.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/ToolOutputFile.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace lathe;
namespace cl = llvm::cl;

static constexpr char toolName[] = "lathe-opt";

namespace {

/// What LLVM's command line refers to until the process ends.
struct Tool {
  cl::OptionCategory category{"lathe-opt options"};
  std::vector<FlagDefinition> flags;
  llvm::StringMap<std::unique_ptr<cl::opt<bool>>> switches;
  llvm::StringMap<std::unique_ptr<cl::list<std::string>>> values;

  std::vector<std::string> args, extraDialects;
  std::vector<char *> argv;
  DialectRegistry registry;
  std::string inputFilename;

  const ContextHooks *hooks = nullptr;
  bool hasFailed = false;
  llvm::raw_ostream *output = nullptr;
};

} // namespace

static Tool *tool = nullptr;

static llvm::raw_ostream &error() {
  return llvm::WithColor::error(llvm::errs(), toolName);
}

//===----------------------------------------------------------------------===//
// The command line
//===----------------------------------------------------------------------===//

std::vector<std::string>
lathe::expandResponseFiles(std::vector<std::string> args) {
  SmallVector<const char *> argv;
  for (const std::string &arg : args)
    argv.push_back(arg.c_str());
  llvm::BumpPtrAllocator allocator;
  // The parser meets the same error, and reports it.
  llvm::consumeError(cl::ExpansionContext(allocator, cl::TokenizeGNUCommandLine)
                         .expandResponseFiles(argv));
  return {argv.begin(), argv.end()};
}

/// When two flags have one name, LLVM prints it and would then abort.
static void exitOnFlagClash(void *, const char *reason, bool) {
  if (StringRef(reason).contains("registered CommandLine options"))
    reason = "a pass has the name of a flag; rename the pass";
  error() << reason << "\n";
  std::_Exit(EXIT_FAILURE);
}

static bool onlyLists(const MlirOptMainConfig &config) {
  return config.shouldShowDialects() || config.shouldListPasses();
}

OptFlags lathe::parseOptCommandLine(std::vector<std::string> args,
                                    std::vector<std::string> extraDialects,
                                    std::vector<FlagDefinition> ownFlags) {
  tool = new Tool;
  tool->flags = std::move(ownFlags);
  for (const auto &[name, valueName, help] : tool->flags) {
    cl::cat category(tool->category);
    if (valueName.empty())
      tool->switches[name] = std::make_unique<cl::opt<bool>>(
          StringRef(name), cl::desc(help), category);
    else
      tool->values[name] = std::make_unique<cl::list<std::string>>(
          StringRef(name), cl::desc(help), cl::value_desc(valueName), category,
          name.size() == 1 ? cl::Prefix : cl::NormalFormatting);
  }
  tool->args = std::move(args);
  tool->extraDialects = std::move(extraDialects);
  for (std::string &arg : tool->args)
    tool->argv.push_back(arg.data());
  int argc = tool->argv.size();
  char **argv = tool->argv.data();
  static llvm::InitLLVM llvmLifetime(argc, argv);

  // Importing `mlir.ir` registers the passes too, and twice is a fatal error.
  if (!PassInfo::lookup("canonicalize"))
    registerAllPasses();
  registerAllDialects(tool->registry);
  registerAllExtensions(tool->registry);
  registerAllGPUToLLVMIRTranslations(tool->registry);

  llvm::ScopedFatalErrorHandler clashHandler(exitOnFlagClash);
  std::string header = registerCLIOptions(
      "MLIR modular optimizer driver, with dialects and passes in Python\n",
      tool->registry);
  for (const std::string &dialect : tool->extraDialects)
    header += ", " + dialect;
  auto [input, output] = parseCLIOptions(argc, argv, header);
  tool->inputFilename = input;
  if (onlyLists(MlirOptMainConfig::createFromCLOptions()))
    output = "-";

  OptFlags flags{{"input", input}, {"output", output}};
  for (auto &[name, flag] : tool->switches)
    if (*flag)
      flags.emplace_back(name, "");
  for (auto &[name, flag] : tool->values)
    if (!flag->empty() && !(*flag)[flag->size() - 1].empty())
      flags.emplace_back(name, (*flag)[flag->size() - 1]);
  return flags;
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

/// MLIR's lexer would call a byte-order mark an "unexpected character".
static std::unique_ptr<llvm::MemoryBuffer> readInput(StringRef filename) {
  if (filename == "-" && llvm::sys::Process::StandardInIsUserInput())
    llvm::errs() << "(reading standard input; end it with Ctrl-D)\n";
  std::string message;
  std::unique_ptr<llvm::MemoryBuffer> input = openInputFile(filename, &message);
  if (!input) {
    llvm::errs() << message << "\n";
    return nullptr;
  }
  StringRef text = input->getBuffer(), name = input->getBufferIdentifier();
  if (llvm::hasUTF16ByteOrderMark({text.data(), text.size()})) {
    error() << name << " starts with a UTF-16 byte-order mark; save it as "
            << "UTF-8\n";
    return nullptr;
  }
  if (text.consume_front("\xEF\xBB\xBF"))
    return llvm::MemoryBuffer::getMemBufferCopy(text, name);
  return input;
}

/// A Python folder that raises has no way to fail the pass that called it, so
/// any error during the pipeline fails the tool.
static void failOnErrors(MlirOptMainConfig &config) {
  config.setPassPipelineSetupFn([original = config](PassManager &pm) {
    pm.getContext()->getDiagEngine().registerHandler(
        [](Diagnostic &diagnostic) {
          tool->hasFailed |=
              diagnostic.getSeverity() == DiagnosticSeverity::Error;
          return failure();
        });
    return original.setupPassPipeline(pm);
  });
}

namespace {
/// `MlirOptMain` has no hook after the passes, but then drops its pass manager.
struct PipelineEnd final : PassInstrumentation {
  explicit PipelineEnd(MLIRContext *context) : context(context) {}
  ~PipelineEnd() override { tool->hooks->pipelineEnded(context, passed); }
  void runAfterPassFailed(Pass *, Operation *) override { passed = false; }

  MLIRContext *context;
  bool passed = true;
};
} // namespace

static void announcePipelines(MlirOptMainConfig &config) {
  config.setPassPipelineSetupFn([original = config](PassManager &pm) {
    if (failed(original.setupPassPipeline(pm)))
      return failure();
    std::string text;
    llvm::raw_string_ostream os(text);
    pm.printAsTextualPipeline(os);
    tool->hooks->pipelineStarting(pm.getContext(), text);
    pm.addInstrumentation(std::make_unique<PipelineEnd>(pm.getContext()));
    return success();
  });
}

LogicalResult lathe::runOpt(const ContextHooks *hooks,
                            StringRef outputFilename) {
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (onlyLists(config)) {
    for (const std::string &dialect : tool->extraDialects)
      tool->registry.insertDynamic(dialect, [](auto *, auto *) {});
    return MlirOptMain(llvm::outs(), nullptr, tool->registry, config);
  }

  std::unique_ptr<llvm::MemoryBuffer> input = readInput(tool->inputFilename);
  if (!input)
    return failure();
  std::string message;
  std::unique_ptr<llvm::ToolOutputFile> output =
      openOutputFile(outputFilename, &message);
  if (!output) {
    llvm::errs() << message << "\n";
    return failure();
  }

  if (hooks && !config.shouldVerifyDiagnostics())
    failOnErrors(config);
  if (hooks)
    announcePipelines(config);
  tool->hooks = hooks;
  tool->output = &output->os();
  onContextCreated = [](MLIRContext *context) {
    tool->hasFailed |= tool->hooks && failed(tool->hooks->created(context));
  };
  onContextDestroying = [](MLIRContext *context) {
    // Keeps the output in order with what the next chunk's passes print.
    tool->output->flush();
    return !tool->hooks || tool->hooks->destroying(context);
  };
  LogicalResult result =
      MlirOptMain(output->os(), std::move(input), tool->registry, config);
  output->keep(); // The caller decides.
  output->os().flush();
  if (std::error_code code = output->os().error()) {
    error() << "cannot write the output: " << code.message() << "\n";
    output->os().clear_error();
    return failure();
  }
  return failure(failed(result) || tool->hasFailed);
}
