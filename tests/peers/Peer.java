// A customer or a supplier on jsmpp, with Cloudhopper's alphabets and header functions.
// tests/gateway/interop describes the lines that it reads and prints.
//
// usage: java Peer.java customer PORT | java Peer.java supplier

import static java.nio.charset.StandardCharsets.UTF_8;

import com.cloudhopper.commons.charset.CharsetUtil;
import com.cloudhopper.commons.gsm.GsmUtil;
import java.io.*;
import java.lang.reflect.Proxy;
import java.net.*;
import java.util.*;
import java.util.concurrent.*;
import org.jsmpp.SMPPConstant;
import org.jsmpp.bean.*;
import org.jsmpp.extra.*;
import org.jsmpp.session.*;
import org.jsmpp.session.connection.socket.SocketConnection;
import org.jsmpp.util.*;

public class Peer {
    static final BufferedReader IN = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    static final PrintStream OUT = new PrintStream(System.out, true, UTF_8);
    static final TypeOfNumber TON = TypeOfNumber.UNKNOWN;
    static final NumberingPlanIndicator NPI = NumberingPlanIndicator.UNKNOWN;
    static final RegisteredDelivery RECEIPT = new RegisteredDelivery(SMSCDeliveryReceipt.SUCCESS_FAILURE);
    static final byte ZERO = 0;
    static final long PATIENCE_MS = 80_000;

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("customer")) new Customer(Integer.parseInt(arguments[1])).run();
        else new Supplier().run();
    }

    record Text(DataCoding coding, ESMClass esm, byte[][] parts) {
        /** jsmpp cuts GSM text, under a 16-bit reference, and Cloudhopper cuts UCS-2. */
        static Text of(String text) {
            boolean gsm = CharsetUtil.normalize(text, CharsetUtil.CHARSET_GSM).equals(text);
            var coding = DataCodings.newInstance((byte) (gsm ? 0 : 8));
            var bytes = CharsetUtil.encode(text, alphabet(coding.toByte()));
            if (bytes.length <= 140) return new Text(coding, new ESMClass(), new byte[][] {bytes});
            var parts = gsm
                    ? LongSMS.splitMessage8Bit(bytes)
                    : GsmUtil.createConcatenatedBinaryShortMessages(bytes, (byte) 7);
            return new Text(coding, new ESMClass(0x40), parts);
        }
    }

    static String alphabet(byte coding) {
        return coding == 8 ? CharsetUtil.NAME_UCS_2 : CharsetUtil.NAME_GSM;
    }

    static String part(MessageRequest pdu) {
        byte[] body = pdu.getShortMessage(), header = {1, 1};
        if (pdu.isUdhi()) {
            header = GsmUtil.getShortMessageUserDataHeader(body);
            body = GsmUtil.getShortMessageUserData(body);
        }
        var text = CharsetUtil.decode(body, alphabet(pdu.getDataCoding()));
        return "part\t%d\t%d\t%s".formatted(header[header.length - 1], header[header.length - 2], text);
    }

    interface Handler {
        Object handle(Object pdu) throws Exception;
    }

    /** One of jsmpp's wide listeners, in which only one method does anything. */
    static <T> T listener(Class<T> type, String name, Handler handler) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type},
                (self, method, values) -> method.getName().equals(name) ? handler.handle(values[0]) : null));
    }

    static class Customer {
        final BlockingQueue<DeliverSm> deliveries = new LinkedBlockingQueue<>();
        final int port;
        SMPPSession session;

        Customer(int port) {
            this.port = port;
        }

        void run() throws Exception {
            for (String line; (line = IN.readLine()) != null; ) {
                try {
                    OUT.println(obey(line.split("\t", -1)));
                } catch (NegativeResponseException | IOException error) {
                    // A refused bind comes wrapped.
                    var cause = error instanceof IOException ? error.getCause() : error;
                    if (!(cause instanceof NegativeResponseException refusal)) throw error;
                    OUT.println(refusal.getCommandStatus());
                }
            }
        }

        String obey(String[] words) throws Exception {
            switch (words[0]) {
                case "bind" -> bind(words[1], InterfaceVersion.valueOf(Byte.parseByte(words[2])));
                case "cancel" -> session.cancelShortMessage("", words[1], TON, NPI, "", TON, NPI, "");
                case "replace" ->
                    session.replaceShortMessage(words[1], TON, NPI, "", null, null, RECEIPT, ZERO, new byte[1]);
                case "unbind" -> session.unbindAndClose();
                default -> {
                    return answer(words);
                }
            }
            return "0";
        }

        String answer(String[] words) throws Exception {
            var inAnHour = new Date(System.currentTimeMillis() + 3_600_000);
            return switch (words[0]) {
                case "submit" -> submit(words[1], Text.of(words[2]), null);
                case "schedule" -> submit(words[1], Text.of(words[2]), new AbsoluteTimeFormatter().format(inAnHour));
                case "data" -> data(words[1], Text.of(words[2]));
                case "query" -> "0\t" + session.queryShortMessage(words[1], TON, NPI, "").getMessageState().value();
                case "receive" -> describe(deliveries.take());
                default -> throw new IllegalArgumentException(words[0]);
            };
        }

        void bind(String password, InterfaceVersion version) throws IOException {
            session = new SMPPSession();
            session.setTransactionTimer(PATIENCE_MS);
            session.setMessageReceiverListener(listener(
                    MessageReceiverListener.class, "onAcceptDeliverSm", pdu -> deliveries.add((DeliverSm) pdu)));
            session.connectAndBind(
                    "127.0.0.1", port, new BindParameter(BindType.BIND_TRX, "acme", password, "", TON, NPI, null, version));
        }

        String submit(String to, Text text, String schedule) throws Exception {
            var ids = new StringBuilder("0");
            for (var part : text.parts) {
                var result = session.submitShortMessage("", TON, NPI, "Acme", TON, NPI, to, text.esm, ZERO, ZERO,
                        schedule, null, RECEIPT, ZERO, text.coding, ZERO, part);
                ids.append('\t').append(result.getMessageId());
            }
            return ids.toString();
        }

        String data(String to, Text text) throws Exception {
            var payload = new OptionalParameter.Message_payload(text.parts[0]);
            return "0\t" + session.dataShortMessage("", TON, NPI, "Acme", TON, NPI, to, text.esm, RECEIPT,
                    text.coding, payload).getMessageId();
        }

        static String describe(DeliverSm pdu) throws Exception {
            if (!pdu.isSmscDeliveryReceipt()) return part(pdu);
            var receipt = pdu.getShortMessageAsDeliveryReceipt();
            return "receipt\t" + receipt.getId() + "\t" + receipt.getFinalStatus();
        }
    }

    static class Supplier {
        final ExecutorService deliveries = Executors.newSingleThreadExecutor();
        final MessageIDGenerator ids = new RandomMessageIDGenerator();
        volatile SMPPServerSession receiver;

        void run() throws Exception {
            var mos = IN.readLine().split("\t");
            var submits = listener(ServerMessageReceiverListener.class, "onAcceptSubmitSm", pdu -> take((SubmitSm) pdu));
            try (var server = new ServerSocket(0, 8, InetAddress.getByName("127.0.0.1"))) {
                OUT.println("listening\t" + server.getLocalPort());
                while (true) {
                    var connection = new SocketConnection(server.accept());
                    var session = new SMPPServerSession(connection, (now, before, source) -> {}, submits, null, 1, 100);
                    session.setTransactionTimer(PATIENCE_MS);
                    var bind = session.waitForBind(PATIENCE_MS);
                    if (!(bind.getSystemId() + " " + bind.getPassword()).equals("sluice pw")) System.exit(1);
                    bind.accept("jsmpp", bind.getInterfaceVersion());
                    if (bind.getBindType() != BindType.BIND_TX) {
                        receiver = session;
                        for (var mo : mos) deliver("447700900123", "70123", Text.of(mo));
                    }
                    OUT.println("bound\t" + bind.getInterfaceVersion().value());
                }
            }
        }

        /** The response has the id in hex, and the receipt in decimal. */
        SubmitSmResult take(SubmitSm pdu) throws ProcessRequestException {
            var to = pdu.getDestAddress();
            if (to.endsWith("000")) throw new ProcessRequestException(to, SMPPConstant.STAT_ESME_RINVDSTADR);
            OUT.println(part(pdu));
            var id = ids.newMessageId();
            var state = to.endsWith("999") ? DeliveryReceiptState.UNDELIV : DeliveryReceiptState.DELIVRD;
            var decimal = String.valueOf(Long.parseLong(id.getValue(), 16));
            var receipt = new DeliveryReceipt(decimal, 1, 1, new Date(), new Date(), state, "000", "");
            byte[][] body = {receipt.toString().getBytes(UTF_8)};
            deliver(to, pdu.getSourceAddr(), new Text(DataCodings.ZERO, new ESMClass(0x04), body));
            return new SubmitSmResult(id, new OptionalParameter[0]);
        }

        void deliver(String from, String to, Text text) {
            deliveries.execute(() -> {
                try {
                    for (var part : text.parts) {
                        receiver.deliverShortMessage("", TON, NPI, from, TON, NPI, to, text.esm, ZERO, ZERO,
                                new RegisteredDelivery(), text.coding, part);
                    }
                } catch (Exception error) {
                    error.printStackTrace();
                    System.exit(1);
                }
            });
        }
    }
}
