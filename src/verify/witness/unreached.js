// Loaded by every Node that a test command starts. Node ends with success when nothing is left to wait for, even if a
// callback was never called or a promise never settled. This logs when that kept a script from its assertions.
const { appendFileSync, readFileSync, realpathSync } = require('fs');
const { pathToFileURL } = require('url');
const { CALIBREV_OUTCOMES: log, CALIBREV_FIRST_TEST_LINE: firstLine = 1 } = process.env;

const ASSERTION = /\bassert\b|\bexpect\(/;
// These say that their place must not be reached.
const FAILING = /\bassert\S*\.fail\(|\bassert(\.ok)?\((false|0)\b/g;
// Such a callback may rightly never be called.
const OPTIONAL = /(\b(catch|forEach|map|every|some|filter)\(|\b(skip|todo)\b.*|['"]error['"],)\s*$/;
const ERROR_HANDLER = /^(async\s*)?(function\s*)?\(?(e|err|error|reason)\)?\s*(=>|\{)/;
const BRANCH = /^\s*(\{|else\b|catch\b|[?:]|&&|\|\|)/;

const asserts = (code) => ASSERTION.test(code.replace(FAILING, ''));

function isForgottenCallback(source, { functionName, ranges: [{ startOffset, endOffset, count }] }) {
  const code = source.slice(startOffset, endOffset);
  const before = source.slice(Math.max(0, startOffset - 200), startOffset);
  if (count > 0 || !asserts(code) || OPTIONAL.test(before) || ERROR_HANDLER.test(code)) return false;
  const isPassedByName = /^\w+$/.test(functionName) && new RegExp(`[(,]\\s*${functionName}\\s*[,)]`).test(source);
  return isPassedByName || (functionName === '' && /[(,]\s*$/.test(before));
}

// V8 counts what follows each `await` by itself.
function neverResumes(source, { ranges: [whole, ...blocks] }) {
  return blocks.some(({ startOffset, endOffset, count }) => {
    if (count > 0) return false;
    const before = source.slice(whole.startOffset, startOffset);
    const lastLine = before.trimEnd().split('\n').pop().replace(/;$/, '').split(';').pop();
    const rest = source.slice(startOffset, endOffset);
    const mayHaveThrown = /\btry\b|\breturn\b/.test(before);
    const isBranch = BRANCH.test(rest) || /\b(if|while|for|case)\b[^{]*$/.test(lastLine);
    return /\bawait\b/.test(lastLine) && !mayHaveThrown && !isBranch && asserts(lastLine + rest);
  });
}

function watch(script) {
  const source = readFileSync(script, 'utf8');
  if (!ASSERTION.test(source)) return;
  const start = source.split('\n').slice(0, firstLine - 1).join('\n').length;
  const session = new (require('inspector').Session)();
  session.connect();
  session.post('Profiler.enable');
  session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: true });
  let ranDry = false;
  process.on('beforeExit', () => { ranDry = true; });
  process.on('exit', () => ranDry && session.post('Profiler.takePreciseCoverage', (error, coverage) => {
    const own = coverage?.result.find(({ url }) => url === pathToFileURL(script).href);
    const ofTests = own?.functions.filter(({ ranges }) => ranges[0].startOffset >= start) ?? [];
    if (ofTests.some((one) => isForgottenCallback(source, one) || neverResumes(source, one))) {
      appendFileSync(log, 'cut\n');
    }
  }));
}

// The tested file's own callbacks are not tests, and neither are those of a tool.
try {
  const script = realpathSync(require.resolve(process.argv[1]));
  if (script !== process.env.CALIBREV_TESTED_FILE && !script.includes('/node_modules/')) watch(script);
} catch {
  // There is no script, or this Node has no inspector.
}
