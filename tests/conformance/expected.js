// What each run of the suite should show.

const CANNOT_NAME_KEYS =
  'It expects the key `user_name`. A handshake server cannot name its questions, so the gateway does.';
const CANNOT_ANSWER_AHEAD =
  'It answers `user_name` before being asked. A handshake server takes answers only to its requests.';

export const REVISIONS = {
  '2025-11-25': {
    required: 30,
    unscored: ['server-session-lifecycle', 'json-schema-2020-12'],

    // By the server's era: the checks that cannot pass. An entry that passes fails the run.
    inapplicable: { handshake: {}, stateless: {} },

    // What the client said, by the tool or prompt whose result must repeat it.
    heard: {
      test_sampling: /"model.":."test-model/,
      test_elicitation: /testuser/,
      test_elicitation_sep1034_defaults: /Jane/,
      test_elicitation_sep1330_enums: /titledMulti/,
    },

    // What the suite provokes on purpose, as `METHOD NAME OUTCOME: CAUSE`. Each must be in the
    // audit, and nothing else may have gone wrong.
    provoked: [
      /refused: The Host header/,
      /^tools\/list {2}refused: The session has ended/,
      /test_error_handling tool_error/,
      /test_reconnection refused/, // unscored: streams are not resumed
    ],
  },

  '2026-07-28': {
    required: 37,
    unscored: [
      'json-schema-2020-12',
      'http-header-validation',
      'http-custom-header-server-validation',
    ],
    inapplicable: {
      handshake: {
        'input-required-result-basic-elicitation': {
          'sep-2322-elicitation-incomplete': CANNOT_NAME_KEYS,
        },
        'input-required-result-ignore-extra-params': {
          'sep-2322-ignore-unexpected-params': CANNOT_ANSWER_AHEAD,
        },
      },
      stateless: {},
    },
    heard: {
      test_input_required_result_sampling: /Paris/,
      test_input_required_result_list_roots: /"roots.":\[\]/, // the client's lies outside the grants
      test_input_required_result_request_state: /"ok.":true/,
      test_input_required_result_multiple_inputs: /Alice.*test-model.*roots/,
      test_input_required_result_multi_round: /Alice.*blue/,
      test_input_required_result_prompt: /test context/,
    },
    provoked: [
      /refused: The Host header/,
      /refused: Method not found/,
      /^server\/discover {2}refused: .*(_meta|Unsupported protocol version)/,
      /refused: The Mcp-(Method|Name|Param-Zone) header/,
      /^resources\/read test:\/\/nonexistent\S* error/,
      /^subscriptions\/listen {2}cancelled: The client disconnected/,
      /test_error_handling tool_error/,
      /test_missing_capability error|refused: The server needs client capabilities/,
      /test_input_required_result_tampered_state error: The requestState was not issued/,
      // Unscored: the tools of the tasks extension, which is not offered.
      / (greet|slow_compute|\w+_job|confirm_delete|multi_input|test_tool_with_task) refused/,
    ],
  },
};
