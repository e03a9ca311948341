// Sends a text as one message_payload with Node's smpp, and prints its id and receipt as JSON.
//
// usage: customer.js PORT SYSTEM_ID PASSWORD DESTINATION TEXT
'use strict';

const { once } = require('node:events');
const smpp = require('smpp');

const [port, system_id, password, destination_addr, text] = process.argv.slice(2);
const session = smpp.connect({ host: '127.0.0.1', port: Number(port) });

async function request(command, fields) {
  const response = await new Promise((resolve) => session[command](fields, resolve));
  if (response.command_status !== 0) {
    throw new Error(`${command} was refused with ${response.command_status}`);
  }
  return response;
}

async function main() {
  await once(session, 'connect');
  await request('bind_transceiver', { system_id, password });
  const delivery = once(session, 'deliver_sm');
  const { message_id } = await request('submit_sm', {
    source_addr_ton: smpp.TON.ALPHANUMERIC,
    source_addr: 'Node',
    dest_addr_ton: smpp.TON.INTERNATIONAL,
    destination_addr,
    registered_delivery: 1,
    data_coding: smpp.ENCODING.UCS2,
    message_payload: text,
  });

  const [pdu] = await delivery;
  session.send(pdu.response());
  await request('unbind', {});
  session.close();
  const receipt = { state: pdu.message_state, text: pdu.short_message.message };
  console.log(JSON.stringify({ ids: [message_id], receipts: { [pdu.receipted_message_id]: receipt } }));
}

main();
