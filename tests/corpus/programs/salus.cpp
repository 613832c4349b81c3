// A reduction of the crash in SymbioticLab/Salus#11. One expression passes `sender` by value and
// moves it into a lambda. Before C++17 the move may come first, so the task gets an empty pointer.
// Build with -std=c++14 -fstrong-eval-order=none, which restores the reporter's order.
#include <functional>
#include <memory>
#include <thread>

// These were in separate source files.
#define APART __attribute__((noinline, noipa))

class ZmqServer
{
      public:
	class SenderImpl
	{
	      public:
		APART SenderImpl(ZmqServer &server, uint64_t sequence)
		    : server(server), sequence(sequence)
		{
		}

		APART uint64_t sequenceNumber() const
		{
			return sequence;
		}

		APART void sendMessage(uint64_t reply)
		{
			server.sent += reply;
		}

	      private:
		ZmqServer &server;
		uint64_t sequence;
	};

	using Sender = std::shared_ptr<SenderImpl>;

	APART void dispatch(uint64_t sequence);

	uint64_t sent = 0;
};

class ITask
{
      public:
	virtual ~ITask() = default;
	virtual uint64_t prepare() = 0;
};

class TFRunTask : public ITask
{
      public:
	APART TFRunTask(long session, ZmqServer::Sender sender)
	    : session(session), sender(std::move(sender))
	{
	}

	APART uint64_t prepare() override
	{
		return sender->sequenceNumber() + session;
	}

      private:
	long session;
	ZmqServer::Sender sender;
};

class Promise
{
      public:
	explicit Promise(std::unique_ptr<ITask> task) : task(std::move(task))
	{
	}

	// The task runs on the engine's thread, far from the expression at fault.
	APART void then(const std::function<void(uint64_t)> &continuation)
	{
		std::thread([&] { continuation(task->prepare()); }).join();
	}

      private:
	std::unique_ptr<ITask> task;
};

class RpcServerCore
{
      public:
	APART Promise dispatch(ZmqServer::Sender sender)
	{
		return Promise(std::make_unique<TFRunTask>(session, std::move(sender)));
	}

      private:
	long session = 1;
};

void ZmqServer::dispatch(uint64_t sequence)
{
	RpcServerCore core;
	auto sender = std::make_shared<SenderImpl>(*this, sequence);

	core.dispatch(sender).then(
		[sender = std::move(sender)](uint64_t reply) { sender->sendMessage(reply); });
}

int main()
{
	ZmqServer server;

	server.dispatch(7);
	return server.sent == 8 ? 0 : 1;
}
