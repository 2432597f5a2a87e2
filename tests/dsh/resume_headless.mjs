// Makes `headless` go on with a stored session, for which older releases have no option.

export const inject = ['agents']

export function apply(ctx, { session }) {
  Object.getPrototypeOf(ctx.agents).create = function ({ agentOptions, setup }) {
    return this.resume({ resumeSessionId: session, agentOptions, setup })
  }
}
