'use strict';
const assert = require('node:assert');
const { once } = require('node:events');
const path = require('node:path');
const test = require('node:test');
const { countWords, createServer, readTotal } = require('../counter');

test('counts words', () => {
  assert.strictEqual(countWords(' one  two\nthree '), 3);
  assert.strictEqual(countWords(''), 0);
});

// In the sandbox total.txt lands in the overlay: it grows from run to run, and the host has none.
test('adds to the total over HTTP', async (t) => {
  const file = path.join(__dirname, '..', 'total.txt');
  const before = readTotal(file);
  const server = createServer(file).listen(0, '127.0.0.1');
  await once(server, 'listening');
  try {
    const url = `http://127.0.0.1:${server.address().port}/`;
    const response = await fetch(url, { method: 'POST', body: 'hello from the sandbox' });
    assert.deepStrictEqual(await response.json(), { words: 4, total: before + 4 });
    t.diagnostic(`total.txt now holds ${before + 4}`);
  } finally {
    server.close();
  }
});
