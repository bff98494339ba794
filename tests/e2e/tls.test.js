// TLS from a certificate, or ended by a proxy in front.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { allowAll, createSite, textOf, waitUntil } from './harness.js';

const REQUEST = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1
  -subj /CN=postern -addext subjectAltName=IP:127.0.0.1`.split(/\s+/);

// Replaces the site's certificate and key, and gives the certificate.
function issue(site) {
  const [certificate, key] = [site.write('tls/cert.pem', ''), site.write('tls/key.pem', '')];
  execFileSync('openssl', [...REQUEST, '-out', certificate, '-keyout', key], { stdio: 'pipe' });
  return fs.readFileSync(certificate);
}

async function startSecure(t) {
  const site = createSite(t);
  site.mkdir('tls');
  const ca = issue(site);
  const tls = { certificate: site.path('tls/cert.pem'), key: site.path('tls/key.pem') };
  const gateway = await site.start(allowAll({ pup: site.puppet() }, { tls }));
  const client = await gateway.raw(await site.token('agent'), { era: 'stateless' });

  async function say(words, options) {
    const headers = {
      authorization: `Bearer ${client.token}`,
      'content-type': 'application/json',
      'mcp-protocol-version': client.revision,
      'mcp-method': 'tools/call',
      'mcp-name': 'pup__say',
    };
    const request = https.request(gateway.url, { method: 'POST', headers, agent: false, ...options });
    request.end(client.body('tools/call', { name: 'pup__say', arguments: { text: words } }));
    const [response] = await once(request, 'response');
    return textOf(JSON.parse(await text(response)));
  }
  return { site, gateway, ca, say };
}

test('a certificate serves TLS 1.2 and 1.3, and nothing older or plain', async (t) => {
  const { gateway, ca, say } = await startSecure(t);
  const large = '0123456789'.repeat(300_000);
  for (const version of ['TLSv1.2', 'TLSv1.3']) {
    assert.ok((await say(large, { ca, minVersion: version, maxVersion: version })) === large);
  }
  const old = { minVersion: 'TLSv1', maxVersion: 'TLSv1.1', ciphers: 'DEFAULT@SECLEVEL=0' };
  await assert.rejects(say('hi', { ca, ...old }));

  const plain = await gateway.socket();
  await plain.write('GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n');
  await waitUntil(() => plain.closed, 'a close');
  assert.doesNotMatch(plain.text, /HTTP/);
});

test('a reload replaces the certificate, drops nobody, and keeps it if the next is bad', async (t) => {
  const { site, gateway, ca, say } = await startSecure(t);
  const agent = new https.Agent({ ca, keepAlive: true });
  t.after(() => agent.destroy());
  await say('opens a connection', { agent });

  const renewed = issue(site);
  assert.ok(await gateway.reload());
  assert.equal(await say('new', { ca: renewed }), 'new');
  assert.equal(await say('still open', { agent }), 'still open');
  await assert.rejects(say('old', { ca }), /certificate/);

  site.write('tls/cert.pem', ca);
  await gateway.reload();
  assert.match(gateway.stderr, /not a matching pair/);
  assert.equal(await say('kept', { ca: renewed }), 'kept');
});

test('plain HTTP beyond loopback needs `tls: proxy`', async (t) => {
  const site = createSite(t);
  const policy = allowAll({ pup: site.puppet() }, { listen: '0.0.0.0:8640' });
  site.setPolicy(policy);
  const refused = await site.run(['check']);
  assert.equal(refused.status, 2);
  assert.match(refused.stderr, /tls/i);
  site.setPolicy({ ...policy, tls: 'proxy' });
  await site.ok(['check']);
});

test("behind a proxy, the gateway's own origin is https", async (t) => {
  const site = createSite(t);
  const host = 'gate.example.test';
  const gateway = await site.start(allowAll({ pup: site.puppet() }, { tls: 'proxy', hosts: [host] }));
  const agent = await gateway.raw(await site.token('agent'));
  const from = (origin) => agent.request('ping', {}, { headers: { host, origin } });
  assert.equal((await from(`https://${host}`)).status, 200);
  assert.equal((await from(`http://${host}`)).status, 403);
});
