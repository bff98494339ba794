// Large messages of source code, in which a scanner meets an escape every few bytes.
import { subject } from '../lib/subjects.js';

export const title = '1 MiB of source code';

export const subjects = ['direct', 'nginx', 'postern'].map(subject);

export const columns = [
  { key: 'request', title: 'In the request, p50 ms' },
  { key: 'result', title: 'In the result, p50 ms' },
];

export async function measure(trial, seconds) {
  const request = await trial.load({ seconds, upload: 2 ** 20 });
  const result = await trial.load({ seconds, code: 2 ** 20 });
  return { request: request.p50Us / 1000, result: result.p50Us / 1000 };
}
