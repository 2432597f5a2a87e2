// DSH exits on a rejection that nobody handles. The supervisor has already reported each failure.

export function ignore() {}

/** What `promise` gives, or undefined as soon as it rejects or `signal` aborts. */
export function unless(signal, promise) {
  return new Promise((resolve) => {
    const settle = (value) => {
      signal?.removeEventListener('abort', abort)
      resolve(value)
    }
    const abort = () => settle()
    promise.then(settle, abort)
    if (signal?.aborted) abort()
    else signal?.addEventListener('abort', abort)
  })
}
