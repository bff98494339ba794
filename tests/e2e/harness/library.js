// For tests of what fixtures/library.js offers, in every pairing of eras.
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { ERAS } from './clients.js';
import { jsonFrom } from './observe.js';
import { waitUntil } from './wait.js';

// Each is the era of a client, and the name of a server from `libraries`.
export const PAIRINGS = ERAS.flatMap((era) => ['old', 'new'].map((server) => ({ era, server })));

// One server of each era, with its log at `logOf(site, server)`.
export const logOf = (site, server) => site.path('logs', server);
export const libraries = (site) => ({
  old: site.puppet({ library: 'old', log: logOf(site, 'old') }),
  new: site.puppet({ library: 'new', log: logOf(site, 'new'), era: 'stateless' }),
});

// A policy that gives `agent` what `rule` names, on each of `servers`.
export const allowing = (servers, rule, more = {}) => ({
  servers,
  scopes: {
    all: Object.keys(servers).map((server) => ({
      server,
      tools: ['*'],
      prompts: ['*'],
      resources: ['*'],
      ...rule,
    })),
  },
  clients: { agent: { scopes: ['all'], consent: 'granted' } },
  ...more,
});

export const answerTo = async (agent, method, params) =>
  (await agent.request(method, params)).message;

export async function resultOf(agent, method, params) {
  const answer = await answerTo(agent, method, params);
  assert.ok(answer?.result, `${method} failed: ${JSON.stringify(answer)}`);
  return answer.result;
}

export const urisOf = async (agent) =>
  (await resultOf(agent, 'resources/list')).resources.map(({ uri }) => uri);

// Opens a stream for all list changes and for `uris`. Its `accepted` are those that were allowed.
export async function watch(agent, uris = []) {
  if (agent.era === 'handshake') {
    const accepted = [];
    for (const uri of uris) {
      if ((await answerTo(agent, 'resources/subscribe', { uri })).result) accepted.push(uri);
    }
    return Object.assign(await agent.open(), { accepted });
  }
  const notifications = {
    toolsListChanged: true,
    promptsListChanged: true,
    resourcesListChanged: true,
    resourceSubscriptions: uris,
  };
  const stream = await agent.open(agent.body('subscriptions/listen', { notifications }, 'watch'));
  const { params } = await stream.waitFor(({ method }) => method.endsWith('/acknowledged'));
  return Object.assign(stream, { accepted: params.notifications.resourceSubscriptions });
}

// Waits until the server has been asked to watch exactly `uris`.
export async function serverWatches(agent, uris, prefix = '') {
  let watched;
  await waitUntil(
    async () => isDeepStrictEqual((watched = await jsonFrom(agent, `${prefix}watched`)), uris),
    () => `the server to watch [${uris}], not [${watched}]`,
  );
}

export const updatesOn = (stream) =>
  stream.messages
    .filter(({ method }) => method === 'notifications/resources/updated')
    .map(({ params }) => params.uri);

export const changesOn = (stream) =>
  stream.messages.flatMap(({ method }) => method?.match(/(\w+)\/list_changed$/)?.[1] ?? []);

// Waits for as many as are expected, and then compares.
export async function expectOn(stream, seenOn, expected) {
  await waitUntil(
    () => seenOn(stream).length >= expected.length,
    () => `[${expected}] in:\n${stream.text}`,
  );
  assert.deepEqual(seenOn(stream), expected);
}
