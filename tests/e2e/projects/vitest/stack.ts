export function top<Item>(items: Item[]): Item | undefined {
  return items[items.length - 1];
}
