# A customer or a supplier on Net::SMPP, which sends long text with SAR TLVs.
# tests/gateway/interop describes the lines that it reads and prints.
#
# usage: peer.pl customer PORT [packed] | peer.pl supplier [packed]
use strict;
use warnings;
use open qw(:std :encoding(UTF-8));
use Encode qw(decode encode);
use Net::SMPP;

my $packed = $ARGV[-1] eq 'packed';
my $reference = 0;
STDOUT->autoflush;

sub say_words { print join("\t", @_), "\n" }

sub read_words {
    my $line = <STDIN> // exit;
    chomp $line;
    return split /\t/, $line, -1;
}

# The fields of each part of a text, with the body in the field that is named.
sub cut {
    my ($field, $text) = @_;
    my $septets = eval { encode('gsm0338', $text, Encode::FB_CROAK | Encode::LEAVE_SRC) };
    my @bodies = defined $septets
        ? map { $packed ? Net::SMPP::pack_7bit($_) : $_ } unpack '(a152)*', $septets
        : unpack '(a134)*', encode('UTF-16BE', $text);
    my @sar = (sar_msg_ref_num => pack('n', ++$reference), sar_total_segments => chr @bodies);
    return map {
        [   data_coding => defined $septets ? 0 : 8,
            $field => $bodies[$_ - 1],
            @bodies > 1 ? (@sar, sar_segment_seqnum => chr) : (),
        ]
    } 1 .. @bodies;
}

sub part {
    my ($pdu) = @_;
    my $body = $pdu->{short_message};
    my ($index, $total) = map { ord($pdu->{$_} // "\1") } qw(sar_segment_seqnum sar_total_segments);
    my $header = $pdu->{esm_class} & 0x40 ? 1 + ord $body : 0;
    ($total, $index) = unpack 'CC', substr $body, $header - 2 if $header;
    if ($packed && !$pdu->{data_coding}) {
        # Text starts at the first whole septet after the header, and CR fills a spare last one.
        $body = Net::SMPP::unpack_7bit($body) =~ s/\r\z//r;
        $header = int(($header * 8 + 6) / 7);
    }
    my $text = decode($pdu->{data_coding} ? 'UTF-16BE' : 'gsm0338', substr $body, $header);
    return (part => $index, $total, $text);
}

sub customer {
    my ($port) = @_;
    my ($smpp, @deliveries);
    my $take = sub {
        my (undef, $pdu) = @_;
        $smpp->deliver_sm_resp(seq => $pdu->seq, message_id => '');
        push @deliveries, $pdu;
    };
    my $send = sub {
        my ($command, $field, $to, $text, @more) = @_;
        my @ids;
        for my $fields (cut($field, $text)) {
            my $response = $smpp->$command(source_addr => 'Acme', destination_addr => $to,
                registered_delivery => 1, @$fields, @more);
            return $response->status if $response->status;
            push @ids, $response->message_id;
        }
        return (0, @ids);
    };
    my %commands = (
        bind => sub {
            ($smpp, my $response) = Net::SMPP->new_transceiver('127.0.0.1', port => $port,
                system_id => 'acme', password => $_[0], interface_version => $_[1],
                handlers => { Net::SMPP::CMD_deliver_sm() => $take });
            return $response->status;
        },
        submit => sub { $send->('submit_sm', 'short_message', @_) },
        schedule => sub {
            $send->('submit_sm', 'short_message', @_, schedule_delivery_time => '000000010000000R');
        },
        data => sub { $send->('data_sm', 'message_payload', @_) },
        query => sub {
            my $response = $smpp->query_sm(message_id => $_[0]);
            return $response->status || (0, $response->{message_state});
        },
        cancel => sub { $smpp->cancel_sm(message_id => $_[0])->status },
        replace => sub { $smpp->replace_sm(message_id => $_[0], short_message => 'x')->status },
        unbind => sub { $smpp->unbind->status },
        receive => sub {
            $take->($smpp, $smpp->read_pdu) unless @deliveries;
            my $pdu = shift @deliveries;
            return part($pdu) unless $pdu->{esm_class} & 0x04;
            return (receipt => unpack('Z*', $pdu->{receipted_message_id}), ord $pdu->{message_state});
        },
    );
    while (my ($command, @words) = read_words()) { say_words($commands{$command}->(@words)) }
}

sub supplier {
    my @mos = read_words();
    my $listener = Net::SMPP->new_listen('127.0.0.1', port => 0, timeout => 80, async => 1) or die $!;
    say_words(listening => $listener->sockport);
    my $smpp = $listener->accept or die $!;
    my $id = 0;
    while (my $pdu = $smpp->read_pdu) {
        my @seq = (seq => $pdu->seq);
        if ($pdu->cmd == Net::SMPP::CMD_bind_transceiver) {
            "$pdu->{system_id} $pdu->{password}" eq 'sluice pw' or die 'a wrong login';
            $smpp->bind_transceiver_resp(@seq, system_id => 'Perl');
            say_words(bound => $pdu->{interface_version});
            $smpp->deliver_sm(async => 1, source_addr => '447700900123', destination_addr => '70123', @$_)
                for map { cut('short_message', $_) } @mos;
        } elsif ($pdu->cmd == Net::SMPP::CMD_submit_sm) {
            my $to = $pdu->{destination_addr};
            if ($to =~ /000$/) {
                $smpp->submit_sm_resp(@seq, message_id => '', status => Net::SMPP::ESME_RINVDSTADR);
                next;
            }
            say_words(part($pdu));
            $smpp->submit_sm_resp(@seq, message_id => ++$id);
            # This receipt has TLVs and no text.
            $smpp->deliver_sm(async => 1, source_addr => $to, destination_addr => $pdu->{source_addr},
                esm_class => 0x04, receipted_message_id => "$id\0", message_state => chr($to =~ /999$/ ? 5 : 2));
        } elsif ($pdu->cmd == Net::SMPP::CMD_unbind) {
            $smpp->unbind_resp(@seq);
        }
    }
}

$ARGV[0] eq 'customer' ? customer($ARGV[1]) : supplier();
