//===- OptMain.cpp - MlirOptMain with hooks -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/tools/OptMain.h"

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
  cl::list<std::string> load{
      "load", cl::value_desc("file or module"), cl::cat(category),
      cl::desc("Import dialects and passes, from Python or TableGen")};
  cl::list<std::string> includeDirs{
      "I", cl::value_desc("directory"), cl::Prefix, cl::cat(category),
      cl::desc("Where the .td files of --load find what they include")};
  cl::opt<bool> listOpaque{
      "list-opaque", cl::cat(category),
      cl::desc("List what the .td files of --load leave to C++, and exit")};
  cl::opt<bool> explain{
      "explain", cl::cat(category),
      cl::desc("Report what is surprising in any pass, and why one failed")};
  cl::opt<bool> checkResults{
      "check-results", cl::cat(category),
      cl::desc("Run the code before and after the passes, and compare")};
  cl::opt<bool> checkByProof{
      "check-results-prove", cl::cat(category),
      cl::desc("Let --check-results prove what it can, and run the rest")};
  cl::opt<bool> proveRules{
      "prove-rules", cl::cat(category),
      cl::desc("Prove the rules of the plug-ins, and exit")};
  cl::opt<std::string> traceHtml{
      "trace-html", cl::value_desc("filename"), cl::cat(category),
      cl::desc("Write the rewrite steps of all passes as a web page")};
  cl::opt<std::string> lowering{
      "lowering-pipeline", cl::value_desc("pipeline"), cl::cat(category),
      cl::desc("For --check-results and --prove-rules: takes your dialects "
               "down to MLIR's")};
  cl::opt<std::string> checkInputs{
      "check-results-inputs", cl::value_desc("int"), cl::cat(category),
      cl::desc("For --check-results: how many inputs each function gets")};
  cl::opt<std::string> checkSeed{
      "check-results-seed", cl::value_desc("int"), cl::cat(category),
      cl::desc("For --check-results: the seed of the inputs")};
  cl::opt<std::string> checkTolerance{
      "check-results-tolerance", cl::value_desc("number"), cl::cat(category),
      cl::desc("For --check-results: how far floats may differ")};
  cl::opt<std::string> checkReduce{
      "check-results-reduce", cl::value_desc("filename"), cl::cat(category),
      cl::desc("For --check-results: write a small case of each miscompile")};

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
// Contexts
//===----------------------------------------------------------------------===//

void lathe::notifyContextCreated(MLIRContext *context) {
  if (!tool->hooks)
    return;
  tool->hasFailed |= failed(tool->hooks->created(context));
}

bool lathe::notifyContextDestroying(MLIRContext *context) {
  if (!tool->hooks)
    return true;
  // Keeps the output in order with what the next chunk's passes print.
  tool->output->flush();
  return tool->hooks->destroying(context);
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
                                    std::vector<std::string> extraDialects) {
  tool = new Tool;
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
  for (cl::opt<bool> *flag :
       {&tool->explain, &tool->checkResults, &tool->checkByProof,
        &tool->proveRules, &tool->listOpaque})
    if (*flag)
      flags.emplace_back(flag->ArgStr, "");
  for (cl::opt<std::string> *flag :
       {&tool->traceHtml, &tool->lowering, &tool->checkInputs, &tool->checkSeed,
        &tool->checkTolerance, &tool->checkReduce})
    if (!flag->empty())
      flags.emplace_back(flag->ArgStr, *flag);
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
