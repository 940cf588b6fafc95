// Keeps what is shown up to date, by asking again while the tab is in view.
import { call } from "./api.js";
import { store } from "./store.js";
import { useEffect, useRef, useState } from "./view.js";

export const LIVE = 1000;
export const CALM = 5000;
export const ONCE = null;

export const isOffline = store(false);
const refreshes = store(0);

/** After an action, everything is read again at once. */
export const refresh = () => refreshes.set(refreshes.get() + 1);
document.addEventListener("visibilitychange", () => document.hidden || refresh());

/** `load` gets what it returned last time. A new `key` starts afresh, and no `key` loads nothing. */
export function useLoad(key, load, every) {
  const [state, setState] = useState({});
  const loader = useRef();
  loader.current = [key, load];
  useEffect(() => {
    if (!key) return;
    let timer;
    let turn = 0; // an answer that a newer request has overtaken is dropped
    let data = state.key === key ? state.data : undefined;
    async function ask() {
      clearTimeout(timer);
      const [currentKey, load] = loader.current;
      if (currentKey !== key) return;
      const [mine, began] = [++turn, performance.now()];
      const answer = await load(data).then((data) => ({ data }), (error) => ({ error }));
      if (mine !== turn) return;
      const isOutage = Boolean(answer.error?.isOutage);
      if (!isOutage) data = answer.data;
      isOffline.set(isOutage);
      setState({ key, data, error: data === undefined ? answer.error : null });
      // A slow answer spaces the next one out, so that a large run cannot keep the orchestrator busy.
      const pause = Math.max(every ?? LIVE, 4 * Math.min(performance.now() - began, CALM));
      if (every || isOutage) timer = setTimeout(() => document.hidden || ask(), pause);
    }
    if (every || data === undefined) ask();
    const unlisten = refreshes.listen(() => (every || data === undefined) && ask());
    return () => {
      turn = NaN;
      clearTimeout(timer);
      unlisten();
    };
  }, [key, every]);
  return state.key === key ? state : {};
}

export const useOperation = (name, input, every) =>
  useLoad(input && `${name} ${JSON.stringify(input)}`, () => call(name, input), every);
