// Gives a Node agent the run's date, timers that dryworld can skip, and seeded randomness.
// dryworld carries this file, and starts the agent with `--require`. The messages are those of
// harness/src/external/preload/clock.rs, and the two clocks work as in the Python helper's clock.py.
"use strict";

const { AsyncResource } = require("node:async_hooks");
const crypto = require("node:crypto");
const { EventEmitter, errorMonitor } = require("node:events");
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const net = require("node:net");
const timers = require("node:timers");
const timerPromises = require("node:timers/promises");
const { promisify } = require("node:util");
const { isMainThread } = require("node:worker_threads");

/** Node takes a longer delay for 1 ms. */
const MAX_DELAY = 2 ** 31 - 1;
/** Each reading of the date is this many milliseconds later than the last, so that a busy loop ends. */
const TICK = 0.001;
/** Work that Node is doing for the agent, and that will end by itself. */
const PENDING_WORK = /Req|Wrap$/;
const IDLE_HANDLES = /^(TCP|Pipe|TTY|Signal|FSEvent|StatWatcher)/;

const real = {
  Date,
  setTimeout,
  clearTimeout,
  hrtime: process.hrtime.bigint,
  performanceNow: performance.now.bind(performance),
};

/** The agent's date, and its monotonic clock, in milliseconds. */
class Clock {
  skipped = 0;
  #date = 0;
  #lastRunTime = 0;
  #bytes = Buffer.alloc(8);
  #file;

  /** @param {string} path The file in which dryworld keeps the run's time. */
  constructor(path) {
    this.#file = fs.openSync(path, "r");
  }

  date() {
    fs.readSync(this.#file, this.#bytes, 0, 8, 0);
    const runTime = Number(this.#bytes.readBigUInt64LE());
    if (runTime !== this.#lastRunTime) {
      this.#lastRunTime = runTime;
      this.#date = Math.max(runTime, Math.floor(this.#date / 1000) + 1) * 1000;
    }
    return this.#date;
  }

  now() {
    this.#date = this.date() + TICK;
    return Math.floor(this.#date);
  }

  /** @param {number} date */
  reach(date) {
    this.#date = Math.max(this.date(), date);
  }

  monotonic() {
    return real.performanceNow() + this.skipped;
  }
}

/** @param {Clock} clock */
function installDate(clock) {
  real.Date.now = () => clock.now();
  globalThis.Date = new Proxy(real.Date, {
    apply: () => new real.Date(clock.now()).toString(),
    construct: (target, args, newTarget) => Reflect.construct(target, args.length ? args : [clock.now()], newTarget),
  });
  real.Date.prototype.constructor = globalThis.Date;
  performance.now = () => clock.monotonic();
  const bigint = () => real.hrtime() + BigInt(clock.skipped) * 1_000_000n;
  const hrtime = (since = [0, 0]) => {
    const elapsed = bigint() - BigInt(since[0]) * 1_000_000_000n - BigInt(since[1]);
    return /** @type {[number, number]} */ ([Number(elapsed / 1_000_000_000n), Number(elapsed % 1_000_000_000n)]);
  };
  process.hrtime = Object.assign(hrtime, { bigint });
}

/**
 * The timers that have yet to fire, by their number.
 * @type {Map<number, Timer>}
 */
const pendingTimers = new Map();
/** Counts the timers that were set or have ended, to tell whether the agent has run since it was last asked. */
let timerChanges = 0;

/** Stands in for Node's `Timeout`. It fires in real time, unless the clock skips. */
class Timer {
  static #count = 0;
  #number = ++Timer.#count;
  #keepsAlive = true;
  #isCleared = false;
  /** @type {NodeJS.Timeout | undefined} */
  #timeout;
  #clock;
  #callback;
  #delay;
  #repeats;
  due = 0;
  date = 0;

  /**
   * @param {Clock} clock
   * @param {() => void} callback
   * @param {unknown} delay
   * @param {boolean} repeats
   */
  constructor(clock, callback, delay, repeats) {
    this.#clock = clock;
    this.#callback = AsyncResource.bind(callback);
    this.#delay = Number(delay) >= 1 && Number(delay) <= MAX_DELAY ? Math.trunc(Number(delay)) : 1;
    this.#repeats = repeats;
    this.refresh();
  }

  refresh() {
    if (this.#isCleared) return this;
    this.due = this.#clock.monotonic() + this.#delay;
    this.date = this.#clock.date() + this.#delay;
    pendingTimers.set(this.#number, this);
    this.schedule(this.#delay);
    return this;
  }

  /** @param {number} milliseconds The real time until it fires. */
  schedule(milliseconds) {
    timerChanges++;
    real.clearTimeout(this.#timeout);
    this.#timeout = real.setTimeout(() => this.#fire(), Math.max(milliseconds, 1));
    if (!this.#keepsAlive) this.#timeout.unref();
  }

  #fire() {
    timerChanges++;
    pendingTimers.delete(this.#number);
    this.#clock.reach(this.date);
    if (this.#repeats) this.refresh();
    this.#callback();
  }

  close() {
    timerChanges++;
    this.#isCleared = true;
    pendingTimers.delete(this.#number);
    real.clearTimeout(this.#timeout);
    return this;
  }

  ref() {
    this.#keepsAlive = true;
    this.#timeout?.ref();
    return this;
  }

  unref() {
    this.#keepsAlive = false;
    this.#timeout?.unref();
    return this;
  }

  hasRef() {
    return this.#keepsAlive;
  }

  [Symbol.toPrimitive]() {
    return this.#number;
  }

  [Symbol.dispose]() {
    this.close();
  }
}

/** @param {Clock} clock */
function installTimers(clock) {
  /** @param {boolean} repeats */
  const setter = (repeats) =>
    /** @type {(callback: Function, delay?: number, ...args: unknown[]) => unknown} */
    (callback, delay, ...args) => {
      // Node's own function throws the right error.
      if (typeof callback !== "function") return real.setTimeout(callback);
      /** @type {Timer} */
      const timer = new Timer(clock, () => callback.apply(timer, args), delay, repeats);
      return timer;
    };
  /** @param {any} timer */
  const clear = (timer) => {
    const ours = typeof timer === "object" ? timer : pendingTimers.get(Number(timer));
    if (ours instanceof Timer) ours.close();
    else real.clearTimeout(timer);
  };
  /** @type {(delay?: number, value?: unknown, options?: import("node:timers").TimerOptions) => Promise<unknown>} */
  const sleep = (delay, value, { signal, ref = true } = {}) =>
    new Promise((resolve, reject) => {
      const abort = () => {
        timer.close();
        const error = new Error("The operation was aborted", { cause: signal?.reason });
        reject(Object.assign(error, { name: "AbortError", code: "ABORT_ERR" }));
      };
      const finish = () => {
        signal?.removeEventListener("abort", abort);
        resolve(value);
      };
      const timer = new Timer(clock, finish, delay, false);
      if (!ref) timer.unref();
      if (signal?.aborted) abort();
      else signal?.addEventListener("abort", abort, { once: true });
    });

  const functions = {
    setTimeout: Object.assign(setter(false), { [promisify.custom]: sleep }),
    setInterval: setter(true),
    clearTimeout: clear,
    clearInterval: clear,
  };
  Object.assign(globalThis, functions);
  Object.assign(timers, functions);
  Object.assign(timerPromises, {
    setTimeout: sleep,
    /** @type {(...args: Parameters<typeof sleep>) => AsyncGenerator<unknown>} */
    setInterval: async function* (...args) {
      for (;;) yield await sleep(...args);
    },
  });
  timerPromises.scheduler.wait = async (delay, options) => void (await sleep(delay, undefined, options));
  AbortSignal.timeout = (delay) => {
    const controller = new AbortController();
    const reason = new DOMException("The operation was aborted due to timeout", "TimeoutError");
    new Timer(clock, () => controller.abort(reason), delay, false).unref();
    return controller.signal;
  };
}

/**
 * The open sockets that the agent has connected.
 * @type {Set<net.Socket>}
 */
const connections = new Set();
/**
 * The servers that it has started.
 * @type {Set<net.Server>}
 */
const servers = new Set();
/**
 * The TCP servers outside this process to which it has ever connected. One may be at work for the agent after the
 * connection has closed, as when it polls a job.
 * @type {Map<string, {host: string, port: number}>}
 */
const contacts = new Map();
/** Whether it has connected to something with no such address, or tried a server that was not up yet. */
let hasOtherContacts = false;
let workerCount = 0;

/** @param {net.Socket} socket One that has just connected. */
function addContact({ localAddress, remoteAddress: host, remotePort: port }) {
  const ownPorts = [...servers].map((server) => /** @type {net.AddressInfo | null} */ (server.address())?.port);
  if (!host || !port) hasOtherContacts = true;
  else if (host !== localAddress || !ownPorts.includes(port)) contacts.set(`${host} ${port}`, { host, port });
}

/** @param {Clock} clock */
function watchSockets(clock) {
  const { connect, setTimeout: setIdleTimeout } = net.Socket.prototype;
  const { listen } = net.Server.prototype;
  /** @type {WeakMap<net.Socket, Timer>} */
  const idleTimers = new WeakMap();

  /** @param {any[]} args */
  net.Socket.prototype.connect = function (...args) {
    connections.add(this);
    this.prependOnceListener("connect", () => addContact(this));
    EventEmitter.prototype.once.call(this, errorMonitor, (error) => {
      hasOtherContacts ||= ["ECONNREFUSED", "ENOENT"].includes(error?.code);
    });
    this.once("close", () => connections.delete(this));
    return Reflect.apply(connect, this, args);
  };
  /** @param {any[]} args */
  net.Server.prototype.listen = function (...args) {
    servers.add(this);
    return Reflect.apply(listen, this, args);
  };
  // Node keeps a socket's timeout on a list of its own, so a timer of ours takes its place.
  net.Socket.prototype.setTimeout = function (delay, callback) {
    if (!idleTimers.has(this)) this.once("close", () => idleTimers.get(this)?.close());
    idleTimers.get(this)?.close();
    setIdleTimeout.call(this, delay, callback);
    if (delay === 0 || this.destroyed) return this;
    setIdleTimeout.call(this, 0);
    const timer = new Timer(clock, () => Reflect.get(this, "_onTimeout").call(this), delay, false);
    idleTimers.set(this, timer.unref());
    return Object.assign(this, { timeout: delay, _unrefTimer: () => void timer.refresh() });
  };
  process.on("worker", (worker) => {
    workerCount++;
    worker.once("exit", () => workerCount--);
  });
}

/** The other ends of the TCP connections that have left this process. `undefined` if anything else is under way. */
function outsidePeers() {
  const isPending = (/** @type {string} */ kind) => PENDING_WORK.test(kind) && !IDLE_HANDLES.test(kind);
  if (workerCount > 0 || process.getActiveResourcesInfo().some(isPending)) return undefined;
  if (hasOtherContacts || [...connections].some((socket) => socket.connecting && !socket.destroyed)) return undefined;
  return [...contacts.values()];
}

/**
 * Tells dryworld what the agent waits for, and skips the time that it grants.
 * @param {Clock} clock
 * @param {string} folder
 */
function answerQuestions(clock, folder) {
  const answers = fs.openSync(`${folder}/answers`, "r+");
  const questions = new net.Socket({ fd: fs.openSync(`${folder}/questions`, "r+"), writable: false }).unref();
  const answer = (/** @type {unknown} */ message) => fs.writeSync(answers, `${JSON.stringify(message)}\n`);
  let reported = "";
  // dryworld waits for the answer to each question, so each piece is one line.
  questions.on("data", (line) => {
    const question = JSON.parse(line.toString());
    const peers = outsidePeers();
    const state = JSON.stringify([timerChanges, peers]);
    const due = [...pendingTimers.values()].sort((a, b) => a.due - b.due);
    if (!peers || (question !== "state" && state !== reported)) {
      answer("busy");
    } else if (question === "state") {
      reported = state;
      const left = due[0] && Math.max(Math.ceil(due[0].due - clock.monotonic()), 0);
      answer({ waiting: { timer: due[0] ? { milliseconds: left, date: Math.floor(due[0].date) } : null, peers } });
    } else {
      answer("skipped");
      clock.skipped += question.skip.milliseconds;
      const now = clock.monotonic();
      for (const timer of due) timer.schedule(Math.ceil(timer.due - now));
    }
  });
}

/** @param {string} seed */
function installDice(seed) {
  const series = (/** @type {string} */ name) => {
    let count = 0;
    return () => crypto.createHash("sha256").update(`${seed} ${name} ${count++}`).digest();
  };
  const [nextNumber, nextId] = [series("random"), series("uuid")];
  Math.random = () => Number(nextNumber().readBigUInt64LE() >> 11n) / 2 ** 53;
  const randomUUID = () => {
    const bytes = nextId();
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return bytes.toString("hex", 0, 16).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  };
  Object.assign(crypto, { randomUUID });
  Object.assign(crypto.webcrypto, { randomUUID });
}

const { DRYWORLD_LIFE_FOLDER: folder, DRYWORLD_LIFE_SEED: seed } = process.env;
// Workers and child processes load this file too. They keep the real clock, and must not repeat their parent's ids.
delete process.env.DRYWORLD_LIFE_FOLDER;
delete process.env.DRYWORLD_LIFE_SEED;
if (folder && seed && isMainThread) {
  installDice(seed);
  if (fs.existsSync(`${folder}/now`)) {
    const clock = new Clock(`${folder}/now`);
    installDate(clock);
    installTimers(clock);
    watchSockets(clock);
    answerQuestions(clock, folder);
  }
  syncBuiltinESMExports();
}
