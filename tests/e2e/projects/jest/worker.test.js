test('runs in a worker process', () => {
  expect(process.send).toBeDefined();
});

test.each([[1, 1, 2], [2, 3, 5]])('adds %i and %i', (a, b, sum) => {
  expect(a + b).toBe(sum);
});
