// The benchmark's turn on Restate: one virtual object for each conversation, and three durable steps.
import { createServer } from "node:http2";
import { createEndpointHandler, object } from "@restatedev/restate-sdk";

const agent = object({
  name: "agent",
  handlers: {
    async turn(context) {
      await context.run("plan", async () => ({ tool: "calendar", arguments: { day: "today" } }));
      await context.run("tool", async () => ({ events: [] }));
      return await context.run("reply", async () => "r".repeat(200));
    },
  },
});

createServer(createEndpointHandler({ services: [agent] })).listen(9080, "127.0.0.1");
