// An official client that notes all that a request brings, in a form that is the same for each
// SDK, revision and transport.
import * as types from '@modelcontextprotocol/sdk/types.js';
import { waitUntil } from './wait.js';

// All that the gateway offers a server, since a server may list other tools to a lesser client.
export const ABILITIES = { sampling: {}, elicitation: { form: {}, url: {} }, roots: {} };

const LOG_LEVEL = 'warning';
const STDIO_SDKS = {
  handshake: ['sdk/client/index.js', 'sdk/client/stdio.js'],
  stateless: ['client', 'client/stdio'],
};
const QUESTIONS = [
  {
    schema: types.CreateMessageRequestSchema,
    answer: { role: 'assistant', model: 'm', content: { type: 'text', text: 'Sampled 🐢' } },
  },
  {
    schema: types.ElicitRequestSchema,
    answer: { action: 'accept', content: { name: 'Ada', x: 1.5, y: 2 } },
  },
];

// Starts a policy's `servers` entry with no gateway and no sandbox, and shakes hands with it.
export async function connectDirectly(site, { command, args, env }, { era, capabilities }) {
  const [{ Client }, { StdioClientTransport }] = await Promise.all(
    STDIO_SDKS[era].map((module) => import(`@modelcontextprotocol/${module}`)),
  );
  const client = new Client({ name: 'postern-tests', version: '1' }, { capabilities });
  site.onClose(() => client.close());
  await client.connect(new StdioClientTransport({ command, args, env, stderr: 'ignore' }));
  return client;
}

export class Witness {
  #client;
  #stateless;
  #asked = [];
  #notices = [];

  static async of(client, sdk) {
    const witness = new Witness(client, sdk);
    if (!witness.#stateless && client.getServerCapabilities().logging) {
      await client.setLoggingLevel(LOG_LEVEL);
    }
    return witness;
  }

  constructor(client, sdk) {
    this.#client = client;
    this.#stateless = client.getProtocolEra?.() === 'modern';
    const route = (schema) => (sdk === 'handshake' ? schema : schema.shape.method.value);
    for (const { schema, answer } of QUESTIONS) {
      client.setRequestHandler(route(schema), ({ method, params }) => {
        this.#asked.push({ method, params });
        return answer;
      });
    }
    client.setRequestHandler(route(types.ListRootsRequestSchema), () => ({ roots: [] }));
    // Below the SDK, which drops progress that arrives together with the result.
    const { transport } = client;
    const deliver = transport.onmessage;
    transport.onmessage = (message, extra) => {
      const { method, params = {} } = message;
      if (method?.startsWith('notifications/')) this.#notices.push({ method, params });
      deliver(message, extra);
    };
  }

  #heard(pattern) {
    return this.#notices.filter(({ method }) => pattern.test(method));
  }

  greeting() {
    const client = this.#client;
    return {
      server: client.getServerVersion(),
      instructions: client.getInstructions(),
      capabilities: client.getServerCapabilities(),
    };
  }

  // Calls a method of the SDK. Gives its result or error, and what the server asked and told.
  async use(method, params = {}) {
    this.#asked = [];
    this.#notices = [];
    const _meta = { progressToken: 'mine' };
    if (this.#stateless) _meta['io.modelcontextprotocol/logLevel'] = LOG_LEVEL;
    const outcome = await this.#client[method]({ ...params, _meta }).then(
      (result) => ({ result }),
      ({ code, message, data }) => ({ error: { code, message, data } }),
    );
    return { ...outcome, asked: this.#asked, told: this.#heard(/progress|message/) };
  }

  // Runs `step` while watching a resource or a list, and adds the news that it causes.
  async watch({ uri, list }, step) {
    const client = this.#client;
    const filter = uri ? { resourceSubscriptions: [uri] } : { [`${list}ListChanged`]: true };
    const listener = this.#stateless && (await client.listen(filter));
    if (uri && !listener) await client.subscribeResource({ uri });
    const answer = await step(this);
    const pattern = uri ? /updated/ : /list_changed/;
    const news = await waitUntil(() => this.#heard(pattern)[0], `news of ${uri ?? list}`);
    if (listener) await listener.close();
    else if (uri) await client.unsubscribeResource({ uri });
    return { ...answer, news };
  }
}
