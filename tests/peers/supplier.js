// An SMSC on Node's smpp. It prints its address and then each whole message as a line of JSON,
// and reports every part as delivered, in a receipt that has only the text.
//
// usage: supplier.js SYSTEM_ID PASSWORD
'use strict';

const smpp = require('smpp');

const [systemId, password] = process.argv.slice(2);
const groups = new Map();
let lastId = 0;
let messages = 0;

function join(pdu) {
  const { udh, message } = pdu.short_message;
  const [, , reference, total, index] = udh.find((element) => element[0] === 0);
  const key = [pdu.source_addr, pdu.destination_addr, reference].join();
  const parts = groups.get(key) ?? [];
  groups.set(key, parts);
  parts[index - 1] = message;
  if (Object.keys(parts).length === total) {
    groups.delete(key);
    const whole = { message: ++messages, to: pdu.destination_addr, parts: total, text: parts.join('') };
    console.log(JSON.stringify(whole));
  }
}

function receiptFor(pdu, id) {
  const dates = 'submit date:2701011200 done date:2701011201';
  return {
    source_addr: pdu.destination_addr,
    destination_addr: pdu.source_addr,
    esm_class: smpp.ESM_CLASS.MC_DELIVERY_RECEIPT,
    short_message: `id:${id} sub:001 dlvrd:001 ${dates} stat:DELIVRD err:000 text:`,
  };
}

const server = smpp.createServer((session) => {
  session.on('bind_transceiver', (pdu) => {
    const known = pdu.system_id === systemId && pdu.password === password;
    session.send(pdu.response({ command_status: known ? 0 : smpp.ESME_RBINDFAIL }));
  });
  session.on('submit_sm', (pdu) => {
    const id = String(++lastId);
    session.send(pdu.response({ message_id: id }));
    join(pdu);
    if (pdu.registered_delivery & 1) {
      session.deliver_sm(receiptFor(pdu, id));
    }
  });
  for (const command of ['enquire_link', 'unbind']) {
    session.on(command, (pdu) => session.send(pdu.response()));
  }
});

server.listen(0, '127.0.0.1', () => {
  console.log(JSON.stringify({ listening: `127.0.0.1:${server.address().port}` }));
});
