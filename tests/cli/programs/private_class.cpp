// A program whose class nobody wrote a rule for. It uses a session after deleting it.
#include <string>

namespace app
{
struct Peer {
	long id;
};

class Session
{
      public:
	explicit Session(long id);
	virtual ~Session();
	long send(long value);
	std::string describe() const;
	static long version(long base);

      private:
	long sent = 0;
	long padding[4] = {};
	Peer *volatile peer;
};

#define OUT_OF_LINE __attribute__((noipa))

OUT_OF_LINE Session::Session(long id) : peer(new Peer{ id })
{
}

OUT_OF_LINE Session::~Session()
{
	delete peer;
	peer = nullptr;
}

OUT_OF_LINE long Session::send(long value)
{
	return sent += value + peer->id;
}

OUT_OF_LINE std::string Session::describe() const
{
	return std::string(sent, 'x');
}

OUT_OF_LINE long Session::version(long base)
{
	return base + 1;
}

OUT_OF_LINE void hang_up(Session *session)
{
	delete session;
	asm volatile("");
}
} // namespace app

int main()
{
	auto *session = new app::Session(app::Session::version(1));

	session->send(session->describe().size());
	app::hang_up(session);
	return session->send(2);
}
