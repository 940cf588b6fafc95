// A value that lives outside the page's tree, and redraws whatever uses it.
import { useLayoutEffect, useState } from "./view.js";

export function store(value) {
  const listeners = new Set();
  return {
    get: () => value,
    set(next) {
      value = next;
      for (const listener of [...listeners]) listener(next);
    },
    listen(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}

export function useStore(source) {
  const [, redraw] = useState(source.get());
  useLayoutEffect(() => {
    redraw(source.get());
    return source.listen(redraw);
  }, [source]);
  return source.get();
}
