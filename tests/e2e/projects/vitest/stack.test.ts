import { expect, test } from 'vitest';
import { top } from './stack';

test('gives the last item', () => expect(top([1, 2])).toBe(2));
test('gives nothing for an empty stack', () => expect(top([])).toBeUndefined());
