// Loaded before a program with appended tests. It logs their end, if they come to it.
const { appendFileSync } = require('fs');
const log = process.env.CALIBREV_OUTCOMES;
const firstLineOfTests = Number(process.env.CALIBREV_FIRST_TEST_LINE);
const exit = process.exit;
let reachedLastLine = false, ranDry = false, exitedByTests = false, swallowedFailure = false;

// As it stands, it only prints.
console.assert = require('assert');
globalThis[Symbol.for('calibrev')] = () => { reachedLastLine = true; };

process.exit = function (...status) {
  const caller = /all\.js:(\d+):/.exec(new Error().stack.split('\n')[2]);
  exitedByTests = caller !== null && Number(caller[1]) >= firstLineOfTests;
  ranDry = false;
  return exit.apply(process, status);
};
process.on('uncaughtExceptionMonitor', (error) => { swallowedFailure ||= error?.code === 'ERR_ASSERTION'; });
process.on('beforeExit', () => { ranDry = true; });
process.on('exit', (status) => {
  if (exitedByTests || (reachedLastLine && ranDry)) {
    appendFileSync(log, `${status || swallowedFailure ? 'failed' : 'passed'} tests\nend\n`);
  }
});
