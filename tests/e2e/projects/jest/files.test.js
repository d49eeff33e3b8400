const fs = require('fs');
const { execFileSync } = require('child_process');

test('a child reads what the test wrote', async () => {
  await fs.promises.writeFile(`${__dirname}/written.txt`, 'text');
  expect(execFileSync('cat', [`${__dirname}/written.txt`]).toString()).toBe('text');
});
