// As much of tape as minimist's tests use, so that jest, vitest and node --test run the same suite.
const assert = require('node:assert');

const register = globalThis.test ?? require('node:test');
// jest runs tests in another realm, so prototypes are left out of the comparison.
const deepEqual = (actual, expected) => assert.deepEqual(actual, expected);
const checks = {
  deepEqual, same: deepEqual, equal: assert.strictEqual, ok: assert.ok,
  notOk: (value) => assert.ok(!value), plan() {}, end() {},
};

module.exports = (name, body) => register(name, () => { body(checks); });
