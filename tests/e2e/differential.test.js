// Real servers must give the same answers through /mcp/SERVER as they do directly, to both SDKs.
// All three speak a handshake revision, so the newer SDK's answers have crossed the bridge.
import assert from 'node:assert/strict';
import test from 'node:test';
import { ERAS, NO_PYTHON, createSite } from './harness.js';
import { ABILITIES, Witness, connectDirectly } from './harness/witness.js';

const tool = (name, args) => (w) => w.use('callTool', { name, arguments: args });
const prompt = (name, args) => (w) => w.use('getPrompt', { name, arguments: args });
const read = (uri) => (w) => w.use('readResource', { uri });
const list = (method) => (w) => w.use(method);
const complete = (ref, name, value, context) => (w) =>
  w.use('complete', { ref, argument: { name, value }, context });
const ofPrompt = (name) => ({ type: 'ref/prompt', name });
const ofTemplate = (uri) => ({ type: 'ref/resource', uri });
const watching = (uri, step) => (w) => w.watch({ uri }, step);

const AWKWARD = 'é 🐢 "\\ \u0000 \u2028 \r\n';
const DOCUMENT = 'demo://resource/static/document/architecture.md';
const ADA = { name: 'Ada', entityType: 'person', observations: [AWKWARD] };

// Each step is [name, what to do, what the direct answer must hold]. Without the last, a step that
// failed on both paths would pass.
const EVERYTHING = [
  ['greeting', (w) => w.greeting(), /"instructions":"# Everything/],
  ['tools', list('listTools'), /trigger-sampling-request/],
  ['prompts', list('listPrompts'), /args-prompt/],
  ['resources', list('listResources'), /architecture\.md/],
  ['templates', list('listResourceTemplates'), /\{resourceId\}/],
  ['text', tool('echo', { message: AWKWARD }), /Echo: é/],
  ['long text', tool('echo', { message: AWKWARD.repeat(20_000) }), /Echo: é/],
  ['numbers', tool('get-sum', { a: 1e21, b: -0.1 }), /1e\+21/],
  ['image', tool('get-tiny-image'), /image\/png/],
  ['annotations', tool('get-annotated-message', { messageType: 'error' }), /"priority":1/],
  ['links', tool('get-resource-links', { count: 3 }), /resource_link/],
  ['embedded resource', tool('get-resource-reference', { resourceId: 1 }), /"resource":/],
  ['structure', tool('get-structured-content', { location: 'Chicago' }), /structuredContent/],
  ['wrong arguments', tool('get-sum', { a: 'one' }), /"isError":true/],
  ['progress', tool('trigger-long-running-operation', { duration: 0.1, steps: 3 }), /"progress":3/],
  ['sampling', tool('trigger-sampling-request', { prompt: AWKWARD }), /sampling result.*Sampled/],
  ['elicitation', tool('trigger-elicitation-request'), /User provided/],
  ['document', read(DOCUMENT), /text\/markdown/],
  ['template', read('demo://resource/dynamic/text/7'), /Resource 7/],
  ['failing resource', read('demo://resource/dynamic/text/x'), /"code":-32603/],
  ['missing resource', read('demo://nothing'), /"code":-32602/],
  ['prompt', prompt('args-prompt', { city: AWKWARD }), /weather in é/],
  [
    'prompt with a resource',
    prompt('resource-prompt', { resourceType: 'Text', resourceId: '2' }),
    /Resource 2/,
  ],
  ['prompt without its arguments', prompt('args-prompt', {}), /"code":-32602/],
  ['completion', complete(ofPrompt('completable-prompt'), 'department', 'E'), /Engineering/],
  [
    'completion in context',
    complete(ofPrompt('completable-prompt'), 'name', '', { arguments: { department: 'Sales' } }),
    /David/,
  ],
  [
    'completion of a template',
    complete(ofTemplate('demo://resource/dynamic/text/{resourceId}'), 'resourceId', '4'),
    /"values":\["4"\]/,
  ],
  ['subscription', watching(DOCUMENT, tool('toggle-subscriber-updates')), /resources\/updated/],
];

const MEMORY = [
  ['greeting', (w) => w.greeting(), /memory-server/],
  ['tools', list('listTools'), /create_entities/],
  ['resources', list('listResources'), /memory:\/\/knowledge-graph/],
  ['templates', list('listResourceTemplates'), /"resourceTemplates":\[\]/],
  ['creating', tool('create_entities', { entities: [ADA, { ...ADA, name: 'Bo' }] }), /Bo/],
  [
    'relating',
    tool('create_relations', { relations: [{ from: 'Ada', to: 'Bo', relationType: 'knows' }] }),
    /knows/,
  ],
  ['searching', tool('search_nodes', { query: '🐢' }), /Ada/],
  [
    'failing',
    tool('add_observations', { observations: [{ entityName: 'Cy', contents: ['x'] }] }),
    /"isError":true/,
  ],
  [
    'subscription',
    watching('memory://knowledge-graph', tool('delete_entities', { entityNames: ['Bo'] })),
    /resources\/updated/,
  ],
  ['graph', tool('read_graph', {}), /"entities":\[\{"name":"Ada".*"relations":\[\]/s],
  ['graph as a resource', read('memory://knowledge-graph'), /Ada/],
];

const PYTHON = [
  ['greeting', (w) => w.greeting(), /🐢/],
  ['tools', list('listTools'), /\$defs/],
  ['prompts', list('listPrompts'), /discuss/],
  ['resources', list('listResources'), /note:\/\/bytes/],
  ['templates', list('listResourceTemplates'), /\{topic\}/],
  ['text', tool('echo', { text: AWKWARD }), /é 🐢/],
  ['structure', tool('mirror', { point: { x: 1e-7, y: 2 } }), /"structuredContent":\{"x":2/],
  ['every kind of content', tool('medley'), /"text".*"image".*"audio".*resource_link.*"blob"/],
  ['exception', tool('fail'), /out of order/],
  ['wrong arguments', tool('mirror', { point: 1 }), /"isError":true/],
  ['logging and progress', tool('work'), /step 1.*1 of 2.*step 2.*2 of 2/],
  ['sampling', tool('sample'), /"result":"Sampled/],
  ['elicitation', tool('elicit'), /x=1\.5/],
  ['text resource', read('note://text'), /A NUL/],
  ['binary resource', read('note://bytes'), /"blob":"AAEC/],
  ['template', read('note://about/tea'), /All about tea/],
  ['missing resource', read('note://nothing'), /Unknown resource/],
  ['prompt', prompt('discuss', { topic: AWKWARD }), /Gladly/],
  ['prompt without its arguments', prompt('discuss', {}), /Missing required/],
  ['completion', complete(ofPrompt('discuss'), 'topic', 'te'), /"teal"/],
  ['completion of a template', complete(ofTemplate('note://about/{topic}'), 'topic', 'c'), /coffee/],
  ['subscription', watching('note://text', tool('touch')), /resources\/updated/],
  ['list change', (w) => w.watch({ list: 'tools' }, tool('grow')), /tools\/list_changed/],
  ['changed list', list('listTools'), /grown/],
  ['added tool', tool('grown'), /"text":"new"/],
];

// Each path gets a server of its own, so `entry` is called once for each.
const SERVERS = [
  { name: 'everything', steps: EVERYTHING, entry: (site) => site.npmServer('everything') },
  {
    name: 'memory',
    steps: MEMORY,
    entry: (site, folder) =>
      site.npmServer('memory', [], { write: [folder], env: { MEMORY_FILE_PATH: `${folder}/graph` } }),
  },
  { name: 'python', steps: PYTHON, entry: (site) => site.pythonServer(), skip: NO_PYTHON },
];

// The differences by design. Each turns a direct answer into the one expected of the gateway.
const BY_DESIGN = {
  // Tasks are not relayed, nor are capabilities that the gateway cannot police. A reload of the
  // policy can change any list.
  greeting({ capabilities: { tasks, experimental, ...capabilities }, ...greeting }) {
    for (const name of ['tools', 'prompts', 'resources']) {
      if (capabilities[name]) capabilities[name].listChanged = true;
    }
    return { ...greeting, capabilities };
  },

  // A tool that runs only as a task is left out. The stateless revision has no `execution`.
  tools(answer, era) {
    const tools = answer.result.tools
      .filter(({ execution }) => execution?.taskSupport !== 'required');
    if (era === 'stateless') tools.forEach((definition) => delete definition.execution);
    return { ...answer, result: { ...answer.result, tools } };
  },
};

// What belongs to the stateless revision and not to the server's answer; and the time of day,
// which server-everything puts into resources.
function essence(answer) {
  const envelope = /^(resultType|ttlMs|cacheScope|io\.modelcontextprotocol\/.*)$/;
  return JSON.parse(JSON.stringify(answer), (key, value) => {
    if (envelope.test(key) || (key === '_meta' && Object.keys(value).length === 0)) return undefined;
    return typeof value === 'string' ? value.replace(/ created at .*/, '') : value;
  });
}

async function connectBoth(t, era, entry) {
  const site = createSite(t);
  const gateway = await site.start({
    servers: { it: { ...entry(site, site.mkdir('far')), may_ask: ['sampling', 'elicitation'] } },
    scopes: { all: [{ server: 'it', tools: '*', prompts: '*', resources: '*' }] },
    clients: { agent: { scopes: ['all'], consent: 'granted' } },
  });
  const options = { era, server: 'it', capabilities: ABILITIES };
  const clients = await Promise.all([
    connectDirectly(site, entry(site, site.mkdir('near')), options),
    gateway.sdk(await site.token('agent'), options),
  ]);
  return Promise.all(clients.map((client) => Witness.of(client, era)));
}

for (const { name, steps, entry, skip } of SERVERS) {
  for (const era of ERAS) {
    test(`${name} answers a ${era} client as it does directly`, { skip }, async (t) => {
      const witnesses = await connectBoth(t, era, entry);
      for (const [what, step, mark] of steps) {
        await t.test(what, async () => {
          const [direct, relayed] = (await Promise.all(witnesses.map(step))).map(essence);
          assert.match(JSON.stringify(direct), mark);
          assert.deepEqual(relayed, BY_DESIGN[what]?.(direct, era) ?? direct);
        });
      }

      // By design, an unknown name gets the answer of a forbidden one, and reaches no server.
      await t.test('unknown names', async () => {
        const { error } = await tool('absent')(witnesses[1]);
        assert.equal(error.code, -32602);
        assert.match(error.message, /Unknown tool/);
      });
    });
  }
}
