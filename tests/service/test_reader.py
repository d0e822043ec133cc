import asyncio

from bayesd.service.reader import InputReader


async def test_a_backlog_of_mail_leaves_the_event_loop_its_turns():
    reader, read_in_turn = InputReader(), [0]

    def parse(data):
        read_in_turn[-1] += 1
        return data

    messages = [b"%d" % number for number in range(500)]
    backlog = asyncio.gather(*(reader.read(parse, each) for each in messages))
    while not backlog.done():
        read_in_turn.append(0)
        await asyncio.sleep(0)
    assert backlog.result() == messages
    assert max(read_in_turn) <= 32
