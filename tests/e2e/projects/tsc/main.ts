declare const console: { log(text: string): void };

type Shape = { kind: 'square'; side: number } | { kind: 'strip'; length: number };

const area = (shape: Shape) => (shape.kind === 'square' ? shape.side ** 2 : shape.length);
console.log(`area ${area({ kind: 'square', side: 3 })}`);
