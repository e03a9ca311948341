// A customer or a supplier on Node's smpp, which sends long text as one message_payload.
// tests/gateway/interop describes the lines that it reads and prints.
//
// usage: peer.js customer PORT [PEM] | peer.js supplier [PEM]
//
// PEM turns TLS on. It holds the one certificate that both ends show and trust, and its key.
'use strict';

const { EventEmitter, on, once } = require('node:events');
const fs = require('node:fs');
const readline = require('node:readline');
const smpp = require('smpp');

const lines = readline.createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const say = (words) => console.log(words.join('\t'));
const credentials = (path) => {
  const pem = path && fs.readFileSync(path);
  return pem && { tls: true, ca: pem, cert: pem, key: pem };
};

function part(pdu) {
  const { udh, message } = pdu.message_payload ?? pdu.short_message;
  const [total, index] = udh?.[0].subarray(-2) ?? [1, 1];
  return ['part', index, total, message];
}

// The library would call GSM text data_coding 1.
const payload = (text) => ({
  data_coding: smpp.encodings.ASCII.match(text) ? 0 : smpp.ENCODING.UCS2,
  message_payload: text,
});

async function customer(port, pem) {
  const inbox = new EventEmitter();
  const deliveries = on(inbox, 'pdu');
  let session;
  const ask = (command, fields) => new Promise((resolve) => session[command](fields, resolve));
  const answer = async (command, fields, field) => {
    const response = await ask(command, fields);
    return field && !response.command_status ? [0, response[field]] : [response.command_status];
  };
  const send = (command, destination_addr, text, more) => {
    const fields = { source_addr: 'Acme', destination_addr, registered_delivery: 1 };
    return answer(command, { ...fields, ...payload(text), ...more }, 'message_id');
  };
  const commands = {
    async bind(password, version) {
      const tls = credentials(pem);
      session = smpp.connect({ host: '127.0.0.1', servername: 'localhost', port, ...tls });
      for (const command of ['deliver_sm', 'data_sm']) {
        session.on(command, (pdu) => {
          session.send(pdu.response());
          inbox.emit('pdu', pdu);
        });
      }
      await once(session, tls ? 'secureConnect' : 'connect');
      return answer('bind_transceiver', { system_id: 'acme', password, interface_version: +version });
    },
    submit: (to, text) => send('submit_sm', to, text),
    schedule: (to, text) =>
      send('submit_sm', to, text, { schedule_delivery_time: new Date(Date.now() + 3600e3) }),
    data: (to, text) => send('data_sm', to, text),
    query: (message_id) => answer('query_sm', { message_id }, 'message_state'),
    cancel: (message_id) => answer('cancel_sm', { message_id }),
    replace: (message_id) => answer('replace_sm', { message_id, short_message: Buffer.from('x') }),
    unbind: () => answer('unbind', {}),
    async receive() {
      const [pdu] = (await deliveries.next()).value;
      const isReceipt = pdu.esm_class & smpp.ESM_CLASS.MC_DELIVERY_RECEIPT;
      return isReceipt ? ['receipt', pdu.receipted_message_id, pdu.message_state] : part(pdu);
    },
  };
  for await (const line of lines) {
    const [command, ...words] = line.split('\t');
    say(await commands[command](...words));
  }
}

async function supplier(pem) {
  const mos = (await lines.next()).value.split('\t');
  const tls = pem && { ...credentials(pem), requestCert: true };
  let receiver;
  let lastId = 0;

  function onBind(session, pdu) {
    if (pdu.system_id !== 'sluice' || pdu.password !== 'pw') throw new Error('a wrong login');
    session.send(pdu.response());
    say(['bound', pdu.interface_version]);
    if (pdu.command === 'bind_transmitter') return;
    receiver = session;
    for (const text of mos) {
      session.deliver_sm({ source_addr: '447700900123', destination_addr: '70123', ...payload(text) });
    }
  }

  function onMessage(session, pdu) {
    if (pdu.destination_addr.endsWith('000')) {
      return session.send(pdu.response({ command_status: smpp.ESME_RINVDSTADR }));
    }
    const id = String(++lastId);
    const stat = pdu.destination_addr.endsWith('999') ? 'UNDELIV' : 'DELIVRD';
    const dates = 'submit date:2701011200 done date:2701011201';
    say(part(pdu));
    session.send(pdu.response({ message_id: id }));
    receiver.deliver_sm({
      source_addr: pdu.destination_addr,
      destination_addr: pdu.source_addr,
      esm_class: smpp.ESM_CLASS.MC_DELIVERY_RECEIPT,
      short_message: `id:${id} sub:001 dlvrd:001 ${dates} stat:${stat} err:000 text:`,
    });
  }

  const server = smpp.createServer({ ...tls }, (session) => {
    session.on('pdu', (pdu) => {
      if (pdu.isResponse()) return;
      if (pdu.command.startsWith('bind_')) onBind(session, pdu);
      else if (pdu.command.endsWith('_sm')) onMessage(session, pdu);
      else session.send(pdu.response());
    });
  });
  server.listen(0, '127.0.0.1', () => say(['listening', server.address().port]));
}

const [role, ...rest] = process.argv.slice(2);
({ customer, supplier })[role](...rest);
