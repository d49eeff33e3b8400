import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { expect, test } from 'vitest';

test('hears from a thread', async () => {
  const worker = new Worker('require("worker_threads").parentPort.postMessage(42)', { eval: true });
  expect(await once(worker, 'message')).toEqual([42]);
});
