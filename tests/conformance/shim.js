// The suite cannot send credentials. This proxy adds a token, and passes all else as it came, Host
// and Origin included.
import { once } from 'node:events';
import http from 'node:http';
import { pipeline } from 'node:stream';

// Gives the port that it listens on, until `site` closes.
export async function startShim(site, port, token) {
  const shim = http.createServer((request, response) => {
    const onward = http.request({
      host: '127.0.0.1',
      port,
      method: request.method,
      path: request.url,
      headers: [...request.rawHeaders, 'Authorization', `Bearer ${token}`],
    });
    onward.on('response', (reply) => {
      response.sendDate = false;
      response.writeHead(reply.statusCode, reply.rawHeaders).flushHeaders();
      pipeline(reply, response, () => {});
    });
    // Hanging up means something in MCP, so it is passed on in both directions.
    onward.on('error', () => response.destroy());
    response.on('close', () => response.writableFinished || onward.destroy());
    request.pipe(onward);
  });
  await once(shim.listen(0, '127.0.0.1'), 'listening');
  site.onClose(() => shim.close().closeAllConnections());
  return shim.address().port;
}
